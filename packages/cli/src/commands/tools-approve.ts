import type { Command } from 'commander'
import { locate, type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { connect } from '../connection.ts'
import { examples } from '../terminal/help.ts'
import { print, printData } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

type Flags = WriteFlags & NamespaceFlag

export const toolsApprove = (tools: Command) =>
  withWriteFlags(
    tools
      .command('approve')
      .summary('approve the definitions that a diff showed')
      .description('Approve definitions on a pinned route. If any has changed again, none is approved.')
      .argument('<route>', 'NAME or NAMESPACE/NAME')
      .argument('<digest...>', 'as `tools diff` printed it')
      .addOption(namespaceOption()),
  )
    .addHelpText('after', examples('tools approve github DIGEST -m "Read the new description"'))
    .action(async (route: string, digests: string[], _: Flags, command: Command) => {
      const flags = command.optsWithGlobals<Flags>()
      const { namespace, name } = locate(route, flags)
      const { client } = await connect(flags)
      const result = await write(flags, (options) =>
        client.approveTools(name, digests, { namespace, ...options }),
      )
      if (flags.output) return printData(result, flags.output)
      if (result.approved.length === 0) return print('Nothing changed.')
      print(result.approved.map((tool) => `${tool} approved`))
      print(`Revision ${result.revision} is ${flags.wait ? 'enforced' : 'stored'}.`)
    })
