import { spawn } from 'node:child_process'
import type { Readable, Writable } from 'node:stream'

export interface Command {
  /** The program and its arguments. */
  words: string[]
  cwd: string
  /** All of the process's environment. */
  env: NodeJS.ProcessEnv
  /** Gives it our standard error. Otherwise the end of its own is kept, to explain a failure. */
  showErrors?: boolean
}

export interface ChildProcess {
  stdin: Writable
  stdout: Readable
  /** The exit code or signal, once all of its output has been read. */
  ended: Promise<string>
  lastErrors(): string[]
  stop(): Promise<void>
}

// A reader of a fourth pipe ends the whole process group when that pipe closes, as it does when we go, even by SIGKILL.
const tether = '{ read -r _ <&3; kill -s KILL 0; } </dev/null >/dev/null 2>&1 & exec "$@" 3<&-'

const stopGraceMs = 2000
const keptCharacters = 4000
const keptLines = 10

/** Starts a program that cannot outlive this process, and whose own children end with it. */
export function startChildProcess({ words, cwd, env, showErrors }: Command): ChildProcess {
  const child = spawn('/bin/sh', ['-c', tether, 'sh', ...words], {
    cwd,
    env,
    detached: true,
    stdio: ['pipe', 'pipe', showErrors ? 'inherit' : 'pipe', 'pipe'],
  })
  const [stdin, stdout] = [child.stdin as Writable, child.stdout as Readable]
  const killGroup = () => child.stdio[3]?.destroy()
  let errors = ''
  child.stderr?.setEncoding('utf8').on('data', (text) => {
    errors = (errors + text).slice(-keptCharacters)
  })

  let deadline: NodeJS.Timeout | undefined
  const ended = new Promise<string>((resolve) => {
    child.on('error', (error) => resolve(`${error.message}, in ${cwd}`))
    child.on('close', (code, signal) => resolve(String(code ?? signal)))
  })

  async function stop(): Promise<void> {
    stdin.end()
    child.kill()
    deadline ??= setTimeout(() => {
      killGroup()
      // A daemon that left the group would hold these open.
      for (const stream of [stdout, child.stderr]) stream?.destroy()
    }, stopGraceMs)
    await ended
    clearTimeout(deadline)
  }

  // A process that has closed either pipe can answer no one.
  stdin.on('error', stop)
  stdout.on('end', stop)
  child.on('exit', () => {
    killGroup()
    void stop()
  })
  return {
    stdin,
    stdout,
    ended,
    stop,
    lastErrors: () => errors.split('\n').filter(Boolean).slice(-keptLines),
  }
}
