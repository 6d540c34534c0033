import type { AccessSpan } from '@toolplane/api'
import { describeTool } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { type ListFlags, type MayFlag, mayOption, withListFlags } from '../audit/flags.ts'
import { seenLines, showList, viaCell } from '../audit/show.ts'
import { connect } from '../connection.ts'
import { parseMoment } from '../decision-log/flags.ts'
import { examples } from '../terminal/help.ts'
import { columns } from '../terminal/output.ts'

const lines = (spans: AccessSpan[]): string[] => [
  ...columns([
    ['SUBJECT', 'ROUTE', 'TOOL', 'FROM', 'UNTIL', 'VIA'],
    ...spans.map((span) => [
      span.subject,
      span.route,
      describeTool(span),
      span.from,
      span.until,
      viaCell(span),
    ]),
  ]),
  ...seenLines(spans),
]

export const report = (program: Command) =>
  withListFlags(
    program
      .command('report')
      .summary('list everyone who could call anything in a period')
      .description('List everyone who could call anything in a period, however briefly. With no period: now.')
      .option('--from <time>', 'from this time, date or age, such as 90d', parseMoment)
      .option('--to <time>', 'up to this time, date or age (default: now)', parseMoment)
      .addOption(mayOption())
      .addOption(namespaceOption('only this namespace (default: all that you see)')),
  )
    .addHelpText('after', examples('report --from 90d --export csv > access.csv', 'report -n team-a'))
    .action(async (flags: ListFlags & NamespaceFlag & MayFlag & { from?: string; to?: string }) => {
      const query = { from: flags.from, to: flags.to, namespace: flags.namespace, may: flags.may }
      const { client } = await connect(flags)
      await showList(flags, {
        page: (page) => client.accessReport({ ...query, ...page }),
        stream: (format) => client.exportAccessReport({ ...query, ...format }),
        lines,
        none: 'No one could call anything.',
      })
    })
