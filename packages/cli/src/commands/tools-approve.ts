import type { Command } from 'commander'
import { locate, type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { connect } from '../connection.ts'
import { exitCodes } from '../failure.ts'
import { effectLines } from '../plan/print-plan.ts'
import { examples } from '../terminal/help.ts'
import { print, printData } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

type Flags = WriteFlags & NamespaceFlag & { dryRun?: boolean }

export const toolsApprove = (tools: Command) =>
  withWriteFlags(
    tools
      .command('approve')
      .summary('approve the definitions that a diff showed')
      .description('Approve definitions on a pinned route. If any has changed again, none is approved.')
      .argument('<route>', 'NAME or NAMESPACE/NAME')
      .argument('<digest...>', 'as `tools diff` printed it')
      .addOption(namespaceOption())
      .option('--dry-run', 'show who would gain the tools, and approve nothing'),
  )
    .addHelpText('after', examples('tools approve github DIGEST -m "Read the new description"'))
    .action(async (route: string, digests: string[], _: Flags, command: Command) => {
      const flags = command.optsWithGlobals<Flags>()
      const { namespace, name } = locate(route, flags)
      const { client } = await connect(flags)
      if (flags.dryRun) {
        const plan = await client.approveTools(name, digests, { namespace, dryRun: true })
        if (plan.approved.length > 0) process.exitCode = exitCodes.changes.code
        if (flags.output) return printData(plan, flags.output)
        if (plan.approved.length === 0) return print('Nothing would change.')
        print(plan.approved.map((tool) => `approve ${tool}`))
        return print(effectLines({ access: plan.access ?? { gained: [], lost: [] }, warnings: [] }))
      }
      const result = await write(flags, (options) =>
        client.approveTools(name, digests, { namespace, ...options }),
      )
      if (flags.output) return printData(result, flags.output)
      if (result.approved.length === 0) return print('Nothing changed.')
      print(result.approved.map((tool) => `${tool} approved`))
      print(`Revision ${result.revision} is ${flags.wait ? 'enforced' : 'stored'}.`)
    })
