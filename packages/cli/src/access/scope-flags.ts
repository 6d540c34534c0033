import { type GrantScope, type RulePart, rulesFrom, ruleTests } from '@toolplane/model/schemaless'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { Failure } from '../failure.ts'

type Pair = [argument: string, value: string]

export type ScopeFlags = Omit<GrantScope, 'arguments'> & Partial<Record<RulePart[1], Pair[]>>

function addPair(text: string, earlier: Pair[] = []): Pair[] {
  const equals = text.indexOf('=')
  if (equals < 1) throw new InvalidArgumentError("Give an argument's name, then =, then the value.")
  return [...earlier, [text.slice(0, equals), text.slice(equals + 1)]]
}

export function withScopeFlags(command: Command): Command {
  const rule = (flags: string, help: string) => new Option(flags, help).argParser(addPair)
  const options = [
    new Option('--tools <glob...>', 'only these tools (default: the whole route)'),
    new Option('--read-only', 'only tools that are marked read-only'),
    rule('--under <argument=dir>', 'only with this argument a path under this directory; repeatable'),
    rule('--one-of <argument=glob>', 'only with this argument matching this glob; repeatable'),
    rule('--min <argument=number>', 'only with this argument at least this'),
    rule('--max <argument=number>', 'only with this argument at most this'),
    new Option('--prompts <glob...>', 'these prompts'),
    new Option('--resources <glob...>', 'the resources with these URIs'),
  ]
  for (const option of options) command.addOption(option.conflicts('agent'))
  return command
}

const sorted = (entries?: string[]) => entries && [...new Set(entries)].sort()

/** The same for the same flags in any order. */
export function scopeOf(flags: ScopeFlags): GrantScope {
  const parts = ruleTests.flatMap((test) =>
    (flags[test] ?? []).toSorted().map(([argument, value]): RulePart => [argument, test, value]),
  )
  try {
    return {
      tools: sorted(flags.tools),
      readOnly: flags.readOnly,
      arguments: rulesFrom(parts),
      prompts: sorted(flags.prompts),
      resources: sorted(flags.resources),
    }
  } catch (error) {
    throw new Failure((error as Error).message)
  }
}
