import type { Explanation } from '@toolplane/api'
import { parseSubject } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import {
  type AskerFlags,
  type AsOfFlag,
  agentOption,
  asOfOption,
  groupOption,
  routeKey,
} from '../audit/flags.ts'
import { warnOf } from '../audit/show.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { Failure } from '../failure.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData, warn } from '../terminal/output.ts'

type Flags = ClientFlags & NamespaceFlag & AskerFlags & AsOfFlag

async function show({
  allowed,
  reason,
  revision,
  steps,
  remedy,
  openFga,
  notes,
}: Explanation): Promise<void> {
  print(`${allowed ? 'Allowed' : `Refused (${reason})`} at revision ${revision}.`)
  print(columns(steps.map(({ passed, step, message }) => [passed ? '  ok' : '  NO', step, message])))
  if (openFga?.status === 'disagrees') warn(`warning: ${openFga.message}`)
  else if (openFga) print(`${openFga.message}.`)
  warnOf(notes)
  if (!remedy) return
  print(['', 'The smallest grant that would allow it:'])
  for (const manifest of remedy) {
    print('---')
    await printData(manifest, 'yaml')
  }
}

async function run(
  first: string,
  route: string | undefined,
  tool: string | undefined,
  flags: Flags,
): Promise<void> {
  const { agent, group, asOf } = flags
  if (route === undefined && (parseSubject(first) || agent || group || asOf))
    throw new Failure('give a subject and a route, or a decision id alone')
  const { client } = await connect(flags)
  const explanation = await (route === undefined
    ? client.explainDecision(first)
    : client.explain({ subject: first, route: routeKey(route, flags), tool, agent, group, asOf }))
  await (flags.output ? printData(explanation, flags.output) : show(explanation))
}

export const explain = (program: Command) =>
  withClientFlags(
    program
      .command('explain')
      .summary('show why a call is allowed or refused')
      .description(
        'Show each step of a decision and what settled it, and for a refusal the smallest grant that would allow it.',
      )
      .argument('<subject>', 'as for grant; or, alone, the decisionId of a refusal')
      .argument('[route]', 'NAME or NAMESPACE/NAME')
      .argument('[tool]', 'without one: whether the subject may connect')
      .addOption(groupOption())
      .addOption(agentOption())
      .addOption(asOfOption())
      .addOption(namespaceOption()),
  )
    .addHelpText(
      'after',
      examples(
        'explain user:alice team-a/github delete_repo',
        'explain 0b6f1c0e-5d0a-4c57-9a52-3e0f6f1f7a11',
      ),
    )
    .action(run)
