import type { DecisionFilter, DecisionMessage, DecisionSearch } from '@toolplane/api'
import type { Client } from '@toolplane/client'
import { callOutcomes, keyOf, limits } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { checkSubject, locate, namespaceOption } from '../arguments.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { cursorWriter, readCursorFile } from '../decision-log/cursor-file.ts'
import { type PlaceFlags, parseMoment, placeOf } from '../decision-log/flags.ts'
import { decisionCells, decisionTable, warnOfCoverage, warnOfGap } from '../decision-log/show.ts'
import { Failure } from '../failure.ts'
import { shutdownSignal } from '../shutdown.ts'
import { oneLine } from '../terminal/escape.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData, warn } from '../terminal/output.ts'
import { pipeExport, written } from '../terminal/pipe-export.ts'

interface Flags extends ClientFlags, PlaceFlags, DecisionSearch {
  limit: number
  follow?: boolean
  cursorFile?: string
  export?: 'jsonl' | 'csv'
}

async function showOne(client: Client, id: string, { output }: Flags): Promise<void> {
  const decision = await client.decision(id)
  if (output) return printData(decision, output)
  print(
    columns(
      Object.entries(decision).map(([field, value]) => [
        field,
        field === 'arguments' ? JSON.stringify(value) : String(value),
      ]),
    ),
  )
}

async function showPage(client: Client, search: DecisionSearch, { limit, output }: Flags): Promise<void> {
  const page = await client.decisions({ ...search, limit })
  warnOfCoverage(page, search.since)
  if (output) return printData(page, output)
  if (page.items.length === 0) return warn('No decision matches.')
  print(columns(decisionTable(page.items)))
  if (page.next) warn('Older ones match too; see --limit, --until and --export.')
}

/** Resolves to false when the reader has left. */
async function showMessage(message: DecisionMessage, { output }: Flags): Promise<boolean> {
  if (message.event === 'ready') warn('Following decisions.')
  if (message.event === 'reset') warn('warning: the database was restored; following from its present')
  if (message.event === 'gap') warnOfGap(message.data)
  if (message.event !== 'decision') return true
  const line = output ? JSON.stringify(message.data) : decisionCells(message.data).join('  ')
  return written(`${oneLine(line)}\n`)
}

async function showLive(client: Client, filter: DecisionFilter, flags: Flags): Promise<void> {
  const { output, cursorFile } = flags
  if (output === 'yaml') throw new Failure('--follow prints a line for each decision; use -o json')
  const saved = cursorFile ? await readCursorFile(cursorFile) : undefined
  // Gaps come in the stream, but it passes silently over what retention has taken.
  if (saved) warnOfCoverage({ ...(await client.decisions({ limit: 1 })), gaps: [] }, saved.savedAt)
  const cursor = cursorFile ? cursorWriter(cursorFile) : undefined
  const onDisconnect = () => warn('Lost the connection; reconnecting.')
  const options = { ...filter, onDisconnect, lastEventId: saved?.id, signal: cursor && shutdownSignal() }
  try {
    for await (const message of client.followDecisions(options)) {
      if (!(await showMessage(message, flags))) return
      if (message.id) cursor?.save(message.id)
      if (message.event === 'ready') await cursor?.flush()
    }
  } finally {
    await cursor?.flush()
  }
}

async function run(id: string | undefined, flags: Flags): Promise<void> {
  const { caller, agent, tool, method, prompt, resource, argument, outcome, verdict, since, until } = flags
  const toolset = flags.toolset && keyOf(locate(flags.toolset, flags))
  const filter = {
    ...placeOf(flags),
    caller,
    agent,
    tool,
    toolset,
    verdict,
    method,
    prompt,
    resource,
    argument,
  }
  const search = { ...filter, outcome, since, until }
  if (id !== undefined && [...Object.values(search), flags.follow, flags.export].some(Boolean))
    throw new Failure('an id cannot go with a filter, --follow or --export')
  if (flags.cursorFile && !flags.follow) throw new Failure('--cursor-file goes with --follow')
  const { client } = await connect(flags)
  if (id !== undefined) return showOne(client, id, flags)
  if (flags.follow) return showLive(client, filter, flags)
  if (!flags.export) return showPage(client, search, flags)
  warnOfCoverage(await client.decisions({ ...search, limit: 1 }), since)
  await pipeExport(client.exportDecisions(flags.export, search))
}

export const decisions = (program: Command) =>
  withClientFlags(
    program
      .command('decisions')
      .summary('search, follow or export the decision log')
      .description('Show which requests were allowed and refused, newest first.')
      .argument('[id]', 'one decision, such as the decisionId of a refusal')
      .option('--caller <subject>', 'only those of this caller', checkSubject)
      .option('--agent <id>', 'only those through this agent')
      .option('--route <route>', 'only those on NAME or NAMESPACE/NAME')
      .option('--toolset <toolset>', 'only those through this Toolset, as NAME or NAMESPACE/NAME')
      .option('--tool <name>', 'only calls of this tool')
      .option('--prompt <name>', 'only requests for this prompt')
      .option('--resource <uri>', 'only requests for this resource')
      .option('--method <method>', 'only those with this method, such as resources/read')
      .option('--argument <name=value>', 'only calls with this logged argument')
      .addOption(new Option('--outcome <outcome>', 'only calls that ended so').choices(callOutcomes))
      .addOption(
        new Option('--verdict <verdict>', 'only those with this verdict').choices(['allowed', 'refused']),
      )
      .addOption(namespaceOption('only this namespace (default: all that you see)'))
      .option('--since <time>', 'from this time, date or age, such as 2h', parseMoment)
      .option('--until <time>', 'before this time, date or age', parseMoment)
      .option('--limit <n>', `how many to show, up to ${limits.pageSize}`, Number, 50)
      .addOption(
        new Option('-f, --follow', 'print new decisions as they come').conflicts([
          'since',
          'until',
          'limit',
          'outcome',
        ]),
      )
      .option('--cursor-file <file>', 'with --follow: keep the place in this file, and resume from it')
      .addOption(
        new Option('--export <format>', 'print every match as a file')
          .choices(['jsonl', 'csv'])
          .conflicts(['follow', 'limit', 'output']),
      ),
  )
    .addHelpText(
      'after',
      examples(
        'decisions --caller user:alice --verdict refused --since 2h',
        'decisions --route team-a/github --follow',
        'decisions --argument path=/srv/docs/plan.md',
        'decisions --since 30d --export csv > decisions.csv',
      ),
    )
    .action(run)
