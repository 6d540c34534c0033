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
import { Failure } from '../failure.ts'
import { me, orAboutOneself } from '../requests/own.ts'
import { examples } from '../terminal/help.ts'

export const whatCan = (program: Command) =>
  withListFlags(
    program
      .command('what-can')
      .summary('list the tools that a subject may call')
      .description('List the tools that a subject may call, on every route that you may see.')
      .argument(
        '[subject]',
        'as for grant; default: yourself, which takes no role',
        (text) => (text === me ? text : checkSubject(text)),
        me,
      )
      .addOption(groupOption())
      .addOption(agentOption())
      .addOption(asOfOption()),
  )
    .addHelpText('after', examples('what-can user:alice --group sre', 'what-can agent:triage-bot --as-of 42'))
    .action(async (subject: string, flags: ListFlags & AskerFlags & AsOfFlag) => {
      const query = { subject, group: flags.group, agent: flags.agent, asOf: flags.asOf }
      const { client } = await connect(flags)
      const takesRole = flags.group || flags.agent || flags.asOf || flags.export
      if (takesRole && subject === me)
        throw new Failure('--group, --agent, --as-of and --export take a subject')
      await showList(flags, {
        page(page) {
          const asViewer = () => client.whatCan({ ...query, ...page })
          return takesRole
            ? asViewer()
            : orAboutOneself(client, subject, asViewer, () => client.me.access(page))
        },
        stream: (format) => client.exportWhatCan({ ...query, ...format }),
        lines: accessTable,
        none: `${subject === me ? 'You' : subject} can call nothing.`,
      })
    })
