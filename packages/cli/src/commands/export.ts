import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { type AsOfFlag, asOfOption } from '../audit/flags.ts'
import { warnOf } from '../audit/show.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { examples } from '../terminal/help.ts'
import { written } from '../terminal/pipe-export.ts'

export const exportState = (program: Command) =>
  withClientFlags(
    program
      .command('export')
      .summary('print every object as manifests')
      .description(
        "Print every object that you may read, as YAML that applies with no change, here or on an empty installation. Keys and dev's commands are not in it. For history, access and decisions, see the --export of those commands.",
      )
      .addOption(namespaceOption('only this namespace (default: all that you see)'))
      .addOption(asOfOption()),
  )
    .addHelpText('after', examples('export > toolplane.yaml', 'export -n team-a --as-of 42'))
    .action(async (flags: ClientFlags & NamespaceFlag & AsOfFlag) => {
      const { client } = await connect(flags)
      const { items, notes } = await client.exportState({ namespace: flags.namespace, asOf: flags.asOf })
      warnOf(notes, 'warning')
      const { exportTexts } = await import('../manifests/export-texts.ts')
      for (const text of exportTexts(items, flags.output)) if (!(await written(text))) return
    })
