import type { HistoryEntry } from '@toolplane/api'
import type { Kind } from '@toolplane/client'
import type { Command } from 'commander'
import { checkSubject, type NamespaceFlag, namespaceOption, parseKind } from '../arguments.ts'
import { type ListFlags, routeKey, withListFlags } from '../audit/flags.ts'
import { diffLines, showList } from '../audit/show.ts'
import { connect } from '../connection.ts'
import { parseMoment } from '../decision-log/flags.ts'
import { examples } from '../terminal/help.ts'
import { describe } from '../writing.ts'

interface Flags extends ListFlags, NamespaceFlag {
  kind?: Kind
  name?: string
  subject?: string
  actor?: string
  since?: string
  until?: string
}

const lines = (entries: HistoryEntry[]): string[] =>
  entries.flatMap((entry, index) => {
    const { revision, time, actor, reason, action, diff } = entry
    const previous = entries[index - 1]
    const heading = [`Revision ${revision}`, time, actor, reason].filter(Boolean).join('  ')
    const continues = previous?.revision === revision && previous.actor === actor
    return [...(continues ? [] : [heading]), `  ${describe(entry)} ${action}d`, ...diffLines(diff)]
  })

export const history = (program: Command) =>
  withListFlags(
    program
      .command('history')
      .summary('show who changed what, when and why')
      .description('Show changes, newest first, field by field. Deleted objects keep their history.')
      .argument('[route]', 'only NAME or NAMESPACE/NAME, with its grants, policy, catalog, Teams and Blocks')
      .addOption(namespaceOption('only this namespace (default: all that you see)'))
      .option('--kind <kind>', 'only objects of this kind', parseKind)
      .option('--name <name>', 'only objects of this name')
      .option('--subject <subject>', 'only changes to what names this subject or its Teams', checkSubject)
      .option('--actor <subject>', 'only changes by this subject')
      .option('--since <time>', 'from this time, date or age, such as 2h', parseMoment)
      .option('--until <time>', 'up to this time, date or age', parseMoment),
    50,
  )
    .addHelpText(
      'after',
      examples('history team-a/github', 'history --actor user:bob --since 7d --export csv'),
    )
    .action(async (route: string | undefined, flags: Flags) => {
      const { namespace, kind, name, subject, actor, since, until } = flags
      const query = {
        route: route && routeKey(route, flags),
        namespace,
        kind,
        name,
        subject,
        actor,
        since,
        until,
      }
      const { client } = await connect(flags)
      await showList(flags, {
        page: (page) => client.history({ ...query, ...page }),
        stream: (format) => client.exportHistory({ ...query, ...format }),
        lines,
        none: 'No change matches.',
      })
    })
