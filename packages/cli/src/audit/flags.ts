import type { Ability } from '@toolplane/api'
import { isGroup, keyOf, limits } from '@toolplane/model/schemaless'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { locate, type NamespaceFlag } from '../arguments.ts'
import { type ClientFlags, withClientFlags } from '../connection.ts'
import { parseMoment } from '../decision-log/flags.ts'
import { warn } from '../terminal/output.ts'

export interface AsOfFlag {
  asOf?: string
}

export const asOfOption = (): Option =>
  new Option('--as-of <when>', 'at this revision, time, date or age, such as 42 or 7d').argParser((text) =>
    /^\d+$/.test(text) ? text : parseMoment(text),
  )

export function parseWhole(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text)
  throw new InvalidArgumentError('Give a whole number.')
}

export const routeKey = (route: string, flags: NamespaceFlag): string => keyOf(locate(route, flags))

export interface AskerFlags {
  agent?: string
  group?: string[]
}

export const agentOption = (): Option =>
  new Option('--agent <id>', 'for calls through this agent').argParser((id) => id.replace(/^agent:/, ''))

/** The prefix is not taken off, since some providers' groups do start so. */
export const groupOption = (): Option =>
  new Option('--group <name...>', "the groups in the subject's token").argParser<string[]>(
    (name, names = []) => {
      if (isGroup(name))
        warn(`note: --group takes a name as the token has it, so "${name}" is looked for whole`)
      return [...names, name]
    },
  )

export interface MayFlag {
  may?: Ability
}

export const mayOption = (): Option =>
  new Option('--may <what>', 'who may ask for the tools, or approve that').choices(['call', 'ask', 'approve'])

export interface ListFlags extends ClientFlags {
  limit?: number
  export?: 'jsonl' | 'csv'
}

/** Adds the options of every command that prints rows of history or access. */
export const withListFlags = (command: Command, rows = limits.pageSize as number): Command =>
  withClientFlags(
    command
      .option('--limit <n>', 'how many rows to show', parseWhole, rows)
      .addOption(
        new Option('--export <format>', 'print every row as a file')
          .choices(['jsonl', 'csv'])
          .conflicts(['limit', 'output']),
      ),
  )
