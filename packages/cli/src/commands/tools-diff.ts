import type { Command } from 'commander'
import { locate, type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { wholeList } from '../catalog/tool-table.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { examples } from '../terminal/help.ts'
import { print, printData } from '../terminal/output.ts'

interface Flags extends ClientFlags, NamespaceFlag {
  since?: string
}

export const toolsDiff = (tools: Command) =>
  withClientFlags(
    tools
      .command('diff')
      .summary('show the tools that await approval, or that changed')
      .description(
        "Show how a pinned route's tools differ from what was approved, or another route's last change.",
      )
      .argument('<route>', 'NAME or NAMESPACE/NAME')
      .option('--since <revision>', 'compare with the catalog at this revision or time')
      .addOption(namespaceOption()),
  )
    .addHelpText('after', examples('tools diff github', 'tools diff github --since 42'))
    .action(async (route: string, _: Flags, command: Command) => {
      const flags = command.optsWithGlobals<Flags>()
      const { namespace, name } = locate(route, flags)
      const { client } = await connect(flags)
      const diff = await wholeList((page) =>
        client.toolDiff(name, { namespace, since: flags.since, ...page }),
      )
      if (flags.output) return printData(diff, flags.output)
      const { items, since } = diff
      if (items.length === 0)
        return print(
          since === undefined ? 'No tool awaits approval.' : `No tool has changed since revision ${since}.`,
        )
      const { diffLines } = await import('../catalog/diff-lines.ts')
      for (const change of items) print([...diffLines(change), ''])
      const digests = items.flatMap(({ after }) => after?.digest ?? [])
      if (since !== undefined) print(`Compared with revision ${since}.`)
      else if (digests.length > 0)
        print([
          'To approve all of the above:',
          `toolplane tools approve ${namespace}/${name} ${digests.join(' ')}`,
        ])
    })
