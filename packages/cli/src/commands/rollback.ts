import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { parseWhole, routeKey } from '../audit/flags.ts'
import { goBack } from '../go-back.ts'
import { examples } from '../terminal/help.ts'
import { type WriteFlags, withWriteFlags } from '../writing.ts'

interface Flags extends WriteFlags, NamespaceFlag {
  yes?: boolean
}

async function run(toRevision: number, route: string | undefined, flags: Flags): Promise<void> {
  const scope = route === undefined ? { namespace: flags.namespace } : { route: routeKey(route, flags) }
  await goBack(flags, {
    toRevision,
    question: 'Roll back?',
    send: (client, options) => client.rollback({ toRevision, ...scope }, options),
  })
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
