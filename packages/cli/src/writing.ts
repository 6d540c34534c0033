import type { WriteOptions, WriteResult } from '@toolplane/client'
import { describeRef, limits } from '@toolplane/model/schemaless'
import { type Command, InvalidArgumentError } from 'commander'
import { parseSeconds } from './arguments.ts'
import { type ClientFlags, withClientFlags } from './connection.ts'
import { printWarnings, type Warned } from './plan/sort-notes.ts'
import { print, printData, warn } from './terminal/output.ts'
import { withProgress } from './terminal/progress.ts'

export interface WriteFlags extends ClientFlags {
  message?: string
  wait: boolean
  timeout?: number
  takeOver?: boolean
}

function parseWait(text: string): number {
  const seconds = parseSeconds(text)
  if (seconds > limits.waitSeconds)
    throw new InvalidArgumentError(`The longest wait is ${limits.waitSeconds}s.`)
  return seconds
}

/** Adds the options of every command that writes. */
export const withWriteFlags = (command: Command): Command =>
  withClientFlags(
    command
      .option('-m, --message <reason>', 'why, for the history')
      .option('--no-wait', 'return once the change is stored, before it is enforced')
      .option('--timeout <duration>', 'how long to wait until it is enforced (default: 30s)', parseWait),
  )

export function write<Result>(
  { message, wait, timeout, takeOver }: WriteFlags,
  work: (options: WriteOptions) => Promise<Result>,
): Promise<Result> {
  return withProgress(wait ? 'Waiting until the change is enforced' : 'Storing the change', () =>
    work({ reason: message, wait: wait ? 'enforced' : undefined, timeout, takeOver }),
  )
}

export const describe = ({ kind = '', namespace = '', name = '' }): string =>
  describeRef({ kind, namespace, name }).trim()

export const warnOfSkipped = ({ skipped }: WriteResult): void =>
  warn(skipped.map((other) => `skipped ${describe(other)}: not a kind of Toolplane's (${other.apiVersion})`))

export async function printWrite(result: WriteResult & Warned, { output, wait }: WriteFlags): Promise<void> {
  printWarnings(result)
  if (output) return printData(result, output)
  const { revision, changes } = result
  warnOfSkipped(result)
  print(changes.map((change) => `${describe(change)} ${change.action}d`))
  print(changes.length > 0 ? `Revision ${revision} is ${wait ? 'enforced' : 'stored'}.` : 'Nothing changed.')
}
