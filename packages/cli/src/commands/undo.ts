import type { Command } from 'commander'
import { parseWhole } from '../audit/flags.ts'
import { goBack } from '../go-back.ts'
import { examples } from '../terminal/help.ts'
import { type WriteFlags, withWriteFlags } from '../writing.ts'

export const undo = (program: Command) =>
  withWriteFlags(
    program
      .command('undo')
      .summary('take back one revision, and keep what came later')
      .description(
        'Take back all of one revision, its Blocks too, as a new one. It shows the plan and asks first. It refuses if a later revision changed the same objects.',
      )
      .argument('<revision>', 'the revision to take back', parseWhole)
      .option('-y, --yes', 'do not ask')
      .option('--take-over', "also undo changes to other managers' objects, and become their manager"),
  )
    .addHelpText('after', examples('undo 42', 'undo 42 --yes -m "Wrong team"'))
    .action((revision: number, flags: WriteFlags) =>
      goBack(flags, {
        toRevision: revision - 1,
        question: 'Undo it?',
        send: (client, options) => client.undo(revision, options),
      }),
    )
