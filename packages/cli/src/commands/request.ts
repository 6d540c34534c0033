import { ApiError, type Client } from '@toolplane/client'
import { durationSeconds, entriesBeyond, limits, requestAddress } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { maxBy } from 'es-toolkit'
import { type NamespaceFlag, namespaceOption, parseSeconds } from '../arguments.ts'
import { routeKey } from '../audit/flags.ts'
import { connect } from '../connection.ts'
import { Failure } from '../failure.ts'
import { printOutcome } from '../requests/show.ts'
import { examples } from '../terminal/help.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

interface Flags extends WriteFlags, NamespaceFlag {
  for?: string
}

function checkDuration(text: string): string {
  parseSeconds(text)
  return text
}

const usualDuration = '1h'

async function defaultDuration(client: Client, route: string, tools: string[]): Promise<string> {
  const { items } = await client.me.requestPolicies({ route, limit: limits.pageSize })
  const covering = items.filter((policy) => entriesBeyond(policy.tools, tools).length === 0)
  const most = maxBy(covering, ({ maxDuration }) => durationSeconds(maxDuration))?.maxDuration
  return most && durationSeconds(most) < durationSeconds(usualDuration) ? most : usualDuration
}

async function run(text: string, tools: string[], flags: Flags): Promise<void> {
  if (!flags.message) throw new Failure('say why with -m, for the approver and the history')
  const { client, url } = await connect(flags)
  const route = routeKey(text, flags)
  const duration = flags.for ?? (await defaultDuration(client, route, tools))
  const asked = { route, tools, duration, reason: flags.message }
  try {
    await printOutcome(
      await write(flags, ({ wait, timeout }) => client.requests.ask(asked, { wait, timeout })),
      flags,
    )
  } catch (error) {
    if (!(error instanceof ApiError && error.problem.type.endsWith(':fresh-sign-in-needed'))) throw error
    const address = requestAddress(new URL(url).origin, asked.route, tools)
    throw new Failure([error.message, `Do it in the console: ${address}`], 'denied')
  }
}

export const request = (program: Command) =>
  withWriteFlags(
    program
      .command('request')
      .summary('ask for some tools for a time')
      .description(
        'Ask for some tools of a route, as a RequestPolicy allows. The time starts at approval. `tools --mine` lists what you may ask for.',
      )
      .argument('<route>', 'NAME or NAMESPACE/NAME')
      .argument('<tool...>', 'names or globs')
      .option(
        '--for <duration>',
        `how long you need them (default: ${usualDuration}, or the policy's most if that is less)`,
        checkDuration,
      )
      .addOption(namespaceOption()),
  )
    .addHelpText(
      'after',
      examples('request team-a/github merge_pull_request --for 2h -m "Ship the fix for INC-42"'),
    )
    .action(run)
