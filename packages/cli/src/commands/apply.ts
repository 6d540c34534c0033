import type { Command } from 'commander'
import { parseWhole } from '../audit/flags.ts'
import { type FileFlags, filesToSend, withFileFlags } from '../manifests/send-files.ts'
import { examples } from '../terminal/help.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

export const apply = (program: Command) =>
  withWriteFlags(
    withFileFlags(
      program
        .command('apply')
        .summary('create or update the objects in manifest files')
        .description(
          'Create or update objects, as one revision: all of them or none. A directory stands for every .yaml, .yml and .json file under it that is not hidden. Kinds of other systems are skipped and named, even where their YAML is looser than the standard, as Helm allows.',
        ),
    ).option(
      '--planned-at <revision>',
      'refuse if the plan made at this revision is out of date',
      parseWhole,
    ),
  )
    .addHelpText(
      'after',
      examples(
        'apply -f routes/ -m "Open GitHub to SRE"',
        'apply -f - -n team-a < grant.yaml',
        'apply -f team-a/ --prune team-a --planned-at 42',
      ),
    )
    .action(async (flags: WriteFlags & FileFlags & { plannedAt?: number }) => {
      const send = await filesToSend(flags)
      const result = await write(flags, (options) => send({ ...options, plannedAt: flags.plannedAt }))
      await printWrite(result, flags)
    })
