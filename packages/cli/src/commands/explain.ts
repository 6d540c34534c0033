import type { ExplainQuery, Explanation } from '@toolplane/api'
import type { Client } from '@toolplane/client'
import { keyOf, parseSubject } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { type AskerFlags, type AsOfFlag, agentOption, asOfOption, groupOption } from '../audit/flags.ts'
import { warnOf } from '../audit/show.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { Failure, hasStatus } from '../failure.ts'
import { endpointHelp, isListedName, locateEndpoint } from '../gateway/endpoint.ts'
import { askingAdvice, explainOwn } from '../requests/explain-own.ts'
import { orAboutOneself } from '../requests/own.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData, warn } from '../terminal/output.ts'

type Flags = ClientFlags &
  NamespaceFlag &
  AskerFlags &
  AsOfFlag &
  Pick<ExplainQuery, 'arguments' | 'prompt' | 'resource'>

async function show({
  allowed,
  reason,
  revision,
  steps,
  remedy,
  openFga,
  notes,
}: Omit<Explanation, 'decision'>): Promise<void> {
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

async function explainCall(
  client: Client,
  subject: string,
  text: string,
  tool: string | undefined,
  flags: Flags,
) {
  const { agent, group, asOf, prompt, resource } = flags
  const named = isListedName(text) && tool === undefined ? undefined : locateEndpoint(text, flags)
  if (named?.kind === 'ToolRoute')
    return client.explain({
      subject,
      route: keyOf(named),
      tool,
      agent,
      group,
      asOf,
      prompt,
      resource,
      arguments: flags.arguments,
    })
  if ((prompt ?? resource) !== undefined) throw new Failure('--prompt and --resource take a route')
  const name = named ? tool : text
  if (name === undefined)
    throw new Failure('give a tool as the Toolset lists it, such as github__create_issue')
  if (asOf) throw new Failure("--as-of takes a route and the tool's own name")
  const explanation = await client.explainListed({
    subject,
    toolset: named && keyOf(named),
    name,
    agent,
    group,
    arguments: flags.arguments,
  })
  if (!flags.output) print(`${name} is ${explanation.tool} of route ${explanation.route}.`)
  return explanation
}

async function run(
  first: string,
  route: string | undefined,
  tool: string | undefined,
  flags: Flags,
): Promise<void> {
  const { agent, group, asOf } = flags
  if (
    route === undefined &&
    (parseSubject(first) || agent || group || asOf || flags.arguments || flags.prompt || flags.resource)
  )
    throw new Failure('give a subject and a route, or a decision id alone')
  const { client } = await connect(flags)
  const explanation = await (route === undefined
    ? client.explainDecision(first).catch((error) => {
        if (hasStatus(error, 403, 404)) return client.me.explainDecision(first)
        throw error
      })
    : orAboutOneself(
        client,
        first,
        () => explainCall(client, first, route, tool, flags),
        () => explainOwn(client, route, tool, flags),
      ))
  if (flags.output) return printData(explanation, flags.output)
  await show(explanation)
  if ('ask' in explanation) print(askingAdvice(explanation))
}

export const explain = (program: Command) =>
  withClientFlags(
    program
      .command('explain')
      .summary('show why a call is allowed or refused')
      .description(
        'Show each step of a decision and what settled it, and for a refusal the smallest grant that would allow it.',
      )
      .argument('<subject>', 'as for grant, or me; or, alone, the decisionId of a refusal')
      .argument('[route]', `${endpointHelp}; or, with no tool after it, a tool as /mcp lists it`)
      .argument('[tool]', 'without one: whether the subject may connect')
      .option('--arguments <json>', "the call's arguments (default: none)")
      .option('--prompt <name>', 'ask about this prompt, in place of a tool')
      .option('--resource <uri>', 'ask about this resource, in place of a tool')
      .addOption(groupOption())
      .addOption(agentOption())
      .addOption(asOfOption())
      .addOption(namespaceOption()),
  )
    .addHelpText(
      'after',
      examples(
        'explain user:alice team-a/github delete_repo',
        `explain user:alice files read_file --arguments '{"path": "/srv/docs/a.md"}'`,
        'explain user:alice github__create_issue',
        'explain 0b6f1c0e-5d0a-4c57-9a52-3e0f6f1f7a11',
      ),
    )
    .action(run)
