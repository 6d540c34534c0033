import type { Command } from 'commander'
import { checkSubject } from '../arguments.ts'
import {
  type AskerFlags,
  type AsOfFlag,
  agentOption,
  asOfOption,
  groupOption,
  type ListFlags,
  withListFlags,
} from '../audit/flags.ts'
import { accessTable, showList } from '../audit/show.ts'
import { connect } from '../connection.ts'
import { examples } from '../terminal/help.ts'

export const whatCan = (program: Command) =>
  withListFlags(
    program
      .command('what-can')
      .summary('list the tools that a subject may call')
      .description('List the tools that a subject may call, on every route that you may see.')
      .argument('<subject>', 'as for grant', checkSubject)
      .addOption(groupOption())
      .addOption(agentOption())
      .addOption(asOfOption()),
  )
    .addHelpText('after', examples('what-can user:alice --group sre', 'what-can agent:triage-bot --as-of 42'))
    .action(async (subject: string, flags: ListFlags & AskerFlags & AsOfFlag) => {
      const query = { subject, group: flags.group, agent: flags.agent, asOf: flags.asOf }
      const { client } = await connect(flags)
      await showList(flags, {
        page: (page) => client.whatCan({ ...query, ...page }),
        stream: (format) => client.exportWhatCan({ ...query, ...format }),
        lines: accessTable,
        none: `${subject} can call nothing.`,
      })
    })
