import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import { Client } from '@modelcontextprotocol/client'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { DevError } from '../dev-error.ts'
import type { StdioCommand } from './registry.ts'

// As for our other children, a reader of our pipe ends the whole process group when we go, even by SIGKILL.
// Here the pipe is a fourth, since standard input carries MCP.
const tether = '{ read -r _ <&3; kill -s KILL 0; } </dev/null >/dev/null 2>&1 & exec "$@" 3<&-'

/** `npx` may have to download the server first. */
export const startWithinMs = 120_000
const stopGraceMs = 2000
const keptLines = 10

export interface StdioProcess {
  /** Rejects if it ends or stays silent before it has been initialised. */
  client: Promise<Client>
  ended: boolean
  stop(): Promise<void>
}

export function startStdioProcess({ words, cwd, env }: StdioCommand): StdioProcess {
  const child = spawn('/bin/sh', ['-c', tether, 'sh', ...words], {
    cwd,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  })
  const killGroup = () => child.stdio[3]?.destroy()
  const lines: string[] = []
  createInterface({ input: child.stderr }).on('line', (line) => {
    if (lines.push(line.slice(0, 500)) > keptLines) lines.shift()
  })
  child.stdin.on('error', () => {})
  child.on('exit', killGroup)

  const client = new Client({ name: 'toolplane-dev', version: '1' })
  const closed = new Promise<unknown>((resolve) => {
    child.on('error', (error) => resolve(`${error.message}, in ${cwd}`))
    child.on('close', (code, signal) => resolve(code ?? signal))
  }).finally(() => {
    running.ended = true
    return client.close()
  })

  async function stop(): Promise<void> {
    child.stdin.end()
    child.kill()
    const timer = setTimeout(() => {
      killGroup()
      // A daemon that left the group would hold these open.
      for (const stream of [child.stdout, child.stderr]) stream.destroy()
    }, stopGraceMs)
    await closed
    clearTimeout(timer)
  }

  // Despite its name, this transport only frames messages over two streams.
  const transport = new StdioServerTransport(child.stdout, child.stdin)
  const connected = client.connect(transport, { timeout: startWithinMs }).then(
    () => client,
    async (error) => {
      await stop()
      const summary = `${words[0]} did not answer as an MCP server on stdio (${error.message}; it ended with ${await closed})`
      throw new DevError([summary, ...lines].join('\n'))
    },
  )
  connected.catch(() => {})
  const running = { client: connected, ended: false, stop }
  return running
}
