import { type SpawnOptions, spawn } from 'node:child_process'
import { basename } from 'node:path'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'
import { DevError } from './dev-error.ts'

export interface ChildOptions extends Pick<SpawnOptions, 'cwd' | 'env' | 'uid' | 'gid'> {
  stopSignal?: NodeJS.Signals
  onLine?: (line: string) => void
}

export interface Child {
  pid: number
  /** The exit code, or the signal that ended it. */
  exited: Promise<number | string>
  /** How it ended, with its last output. Nothing while it runs. */
  ending(): string | undefined
  signal(signal: NodeJS.Signals): void
  stop(): Promise<void>
}

// The shell becomes the program, and leaves behind a reader of our pipe. The pipe closes when the program
// exits or when we do, even by SIGKILL, and the reader then ends the process group made for this child.
const tether = 'exec 3<&0; { read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 & exec "$@" 3<&- </dev/null'

const keptLines = 30
const stopGraceMs = 5000

/** Starts a program that cannot outlive this process. Ctrl-C does not reach it, so we choose the order of stopping. */
export function startChild(command: string, args: string[], options: ChildOptions = {}): Child {
  const { stopSignal = 'SIGTERM', onLine, ...spawnOptions } = options
  const child = spawn('/bin/sh', ['-c', tether, 'sh', command, ...args], { ...spawnOptions, detached: true })
  const lines: string[] = []
  for (const input of [child.stdout, child.stderr]) {
    createInterface({ input }).on('line', (line) => {
      if (lines.push(line) > keptLines) lines.shift()
      onLine?.(line)
    })
  }
  let status: number | string | undefined
  const exited = new Promise<number | string>((resolve) => {
    child.on('error', (error) => resolve(error.message))
    child.on('close', (code, signal) => resolve(code ?? String(signal)))
  }).then((result) => (status = result))

  return {
    pid: child.pid ?? Number.NaN,
    exited,
    ending: () =>
      status === undefined ? undefined : [`${basename(command)} ended (${status})`, ...lines].join('\n'),
    signal: (signal) => void child.kill(signal),
    async stop() {
      child.kill(stopSignal)
      child.kill('SIGCONT')
      const timer = setTimeout(() => child.kill('SIGKILL'), stopGraceMs)
      await exited
      clearTimeout(timer)
    },
  }
}

export async function runToEnd(command: string, args: string[], options?: ChildOptions): Promise<void> {
  const child = startChild(command, args, options)
  if ((await child.exited) !== 0) throw new DevError(child.ending())
}

/** Waits for a server to answer. One that ends or never answers is stopped and reported. */
export async function untilAnswering(
  name: string,
  child: Child,
  answers: () => Promise<boolean>,
  timeoutMs = 60_000,
): Promise<void> {
  const deadline = performance.now() + timeoutMs
  while (!(await answers().catch(() => false))) {
    if (child.ending() || performance.now() > deadline) {
      await child.stop()
      throw new DevError(`${name} did not start: ${child.ending()}`)
    }
    await sleep(25)
  }
}

export async function answersOk(url: string): Promise<boolean> {
  const response = await fetch(url, { signal: AbortSignal.timeout(2000) })
  await response.body?.cancel()
  return response.ok
}

/** Logs an end that `stop` did not ask for. */
export function reportingItsEnd<Running extends Child>(
  child: Running,
  log: { error(message: string): void },
): Running {
  let wanted = false
  void child.exited.then(() => wanted || log.error(String(child.ending())))
  return {
    ...child,
    stop() {
      wanted = true
      return child.stop()
    },
  }
}
