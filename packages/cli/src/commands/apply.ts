import type { Command } from 'commander'
import { type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { connect } from '../connection.ts'
import { located } from '../manifests/file-problems.ts'
import { examples } from '../terminal/help.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

interface Flags extends WriteFlags, NamespaceFlag {
  filename: string[]
}

export const apply = (program: Command) =>
  withWriteFlags(
    program
      .command('apply')
      .summary('create or update the objects in manifest files')
      .description(
        'Create or update objects, as one revision: all of them or none. A directory stands for every .yaml, .yml and .json file under it that is not hidden. Kinds of other systems are skipped and named.',
      )
      .requiredOption('-f, --filename <path...>', 'files, directories, or - for standard input')
      .addOption(namespaceOption('the namespace of documents that name none'))
      .option('--take-over', 'become the manager of objects that another manager has'),
  )
    .addHelpText(
      'after',
      examples('apply -f routes/ -m "Open GitHub to SRE"', 'apply -f - -n team-a < grant.yaml'),
    )
    .action(async (flags: Flags) => {
      const { readManifestFiles } = await import('../manifests/read-files.ts')
      const documents = await readManifestFiles(flags.filename, flags.namespace)
      const { client } = await connect(flags)
      const manifests = documents.map(({ value }) => value)
      const result = await write(flags, (options) => client.apply(manifests, options)).catch((error) => {
        throw located(documents, error)
      })
      await printWrite(result, flags)
    })
