import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { parseWhole, routeKey } from '../audit/flags.ts'
import { printPlan } from '../audit/show.ts'
import { connect } from '../connection.ts'
import { exitCodes } from '../failure.ts'
import { examples } from '../terminal/help.ts'
import { printData, warn } from '../terminal/output.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

interface Flags extends WriteFlags, NamespaceFlag {
  yes?: boolean
}

async function confirmed(): Promise<boolean> {
  if (!process.stdin.isTTY) return false
  const { createInterface } = await import('node:readline/promises')
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await terminal.question('Roll back? [y/N] ').finally(() => terminal.close())
  return /^y(es)?$/i.test(answer.trim())
}

async function run(toRevision: number, route: string | undefined, flags: Flags): Promise<void> {
  const scope = route === undefined ? { namespace: flags.namespace } : { route: routeKey(route, flags) }
  const { client } = await connect(flags)
  const plan = await client.rollback({ toRevision, ...scope }, { dryRun: true, takeOver: flags.takeOver })
  if (!flags.output) printPlan(plan)
  if (plan.changes.length > 0 && (flags.yes || (!flags.output && (await confirmed())))) {
    const result = await write(flags, (options) =>
      client.rollback({ toRevision, ...scope }, { ...options, plannedAt: plan.revision }),
    )
    return printWrite(result, flags)
  }
  if (flags.output) await printData(plan, flags.output)
  if (plan.changes.length === 0) return
  warn('Nothing was changed; --yes carries the plan out.')
  process.exitCode = exitCodes.changes.code
}

export const rollback = (program: Command) =>
  withWriteFlags(
    program
      .command('rollback')
      .summary('return a route, a namespace or everything to an earlier revision')
      .description(
        "Return to an earlier revision, as a new one. It shows the plan and asks first. It leaves Blocks and other managers' objects alone, and revives no expired grant.",
      )
      .argument('<revision>', 'the revision to return to', parseWhole)
      .argument('[route]', 'only NAME or NAMESPACE/NAME, with its grants and policy')
      .addOption(namespaceOption('only this namespace (default: everything)'))
      .option('-y, --yes', 'do not ask')
      .option('--take-over', "also roll back other managers' objects, and become their manager"),
  )
    .addHelpText(
      'after',
      examples('rollback 41 team-a/github', 'rollback 41 -n team-a --yes -m "Undo the cleanup"'),
    )
    .action(run)
