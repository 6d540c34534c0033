import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import {
  type AskerFlags,
  type AsOfFlag,
  agentOption,
  asOfOption,
  type ListFlags,
  type MayFlag,
  mayOption,
  routeKey,
  withListFlags,
} from '../audit/flags.ts'
import { accessTable, showList } from '../audit/show.ts'
import { connect } from '../connection.ts'
import { examples } from '../terminal/help.ts'

type Flags = ListFlags & NamespaceFlag & AskerFlags & AsOfFlag & MayFlag

export const whoCan = (program: Command) =>
  withListFlags(
    program
      .command('who-can')
      .summary("list who may call a route's tools")
      .description(
        'List who may call the tools of a route, with teams expanded, and the grant behind each row.',
      )
      .argument('<route>', 'NAME or NAMESPACE/NAME')
      .argument('[tool]', 'only this tool')
      .addOption(mayOption())
      .addOption(agentOption())
      .addOption(asOfOption())
      .addOption(namespaceOption()),
  )
    .addHelpText('after', examples('who-can team-a/github delete_repo', 'who-can github --as-of 7d'))
    .action(async (route: string, tool: string | undefined, flags: Flags) => {
      const query = {
        route: routeKey(route, flags),
        tool,
        agent: flags.agent,
        asOf: flags.asOf,
        may: flags.may,
      }
      const { client } = await connect(flags)
      await showList(flags, {
        page: (page) => client.whoCan({ ...query, ...page }),
        stream: (format) => client.exportWhoCan({ ...query, ...format }),
        lines: accessTable,
        none: 'No one can.',
      })
    })
