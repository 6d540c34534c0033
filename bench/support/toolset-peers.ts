import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { answersOk, type Child, startChild, untilAnswering } from '@toolplane/dev-env/child'
import { freePort, loopback, loopbackUrl } from '@toolplane/dev-env/ports'
import { z } from 'zod'

export interface Endpoint {
  url: string
  bearer: string
  child?: Child
}

interface Load {
  dir: string
  control: string
  urls: string[]
}

/** agentgateway by itself, with every server in one backend. It checks a token, and nothing else. */
async function startMultiplexer(binary: string, { dir, control, urls }: Load): Promise<Endpoint> {
  const [port, readiness] = [await freePort(), `${loopback}:${await freePort()}`]
  const jwtAuth = { mode: 'strict', issuer: control, audiences: ['bench'], jwks: { url: `${control}/jwks` } }
  const targets = urls.map((host, index) => ({ name: `server-${index}`, mcp: { host } }))
  const routes = [{ policies: { jwtAuth }, backends: [{ mcp: { failureMode: 'failOpen', targets } }] }]
  const config = { adminAddr: 'off', statsAddr: 'off', readinessAddr: readiness }
  const file = join(dir, 'multiplexer.json')
  await writeFile(file, JSON.stringify({ config, binds: [{ port, listeners: [{ routes }] }] }))
  const child = startChild(binary, ['-f', file], { stopSignal: 'SIGKILL' })
  await untilAnswering('agentgateway', child, () => answersOk(`http://${readiness}/healthz/ready`))
  return { url: `${loopbackUrl(port)}/mcp`, bearer: await (await fetch(`${control}/token`)).text(), child }
}

/** The command finds the servers by CONTROL and SERVERS, and prints `ready URL BEARER` once it serves them. */
async function startCommand(command: string, { control, urls }: Load): Promise<Endpoint> {
  let ready: string[] | undefined
  const child = startChild('/bin/sh', ['-c', command], {
    env: { ...process.env, CONTROL: control, SERVERS: urls.join(' ') },
    onLine(line) {
      if (line.startsWith('ready ')) ready = line.split(' ')
    },
  })
  await untilAnswering(command, child, async () => ready !== undefined, 300_000)
  const [, url = '', bearer = ''] = ready ?? []
  return { url, bearer, child }
}

/** The way to start each peer, by its name. `file` holds a JSON object of names and shell commands. */
export async function peersOf(load: Load, file?: string): Promise<[string, () => Promise<Endpoint>][]> {
  const binary = process.env.AGENTGATEWAY_BIN
  const commands = z
    .record(z.string(), z.string())
    .parse(file ? JSON.parse(await readFile(file, 'utf8')) : {})
  const peers = Object.entries(commands).map(([name, command]): [string, () => Promise<Endpoint>] => [
    name,
    () => startCommand(command, load),
  ])
  return binary ? [['agentgateway alone', () => startMultiplexer(binary, load)], ...peers] : peers
}
