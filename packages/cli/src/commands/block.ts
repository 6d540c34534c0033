import type { Command } from 'commander'
import { checkSubject } from '../arguments.ts'
import { connect } from '../connection.ts'
import { buildManifest, generatedName } from '../manifests/build-manifest.ts'
import { examples } from '../terminal/help.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

export const block = (program: Command) =>
  withWriteFlags(
    program
      .command('block')
      .summary('cut off a person, service account or agent everywhere')
      .description(
        'Cut off a subject on every route, whoever manages its grants. The grants stay as they are.',
      )
      .argument('<subject>', 'user:ID, service_account:ID or agent:ID', checkSubject),
  )
    .addHelpText('after', examples('block user:bob -m "Lost laptop"', 'block agent:triage-bot'))
    .action(async (subject: string, flags: WriteFlags) => {
      const { client } = await connect(flags)
      const spec = { subjects: [subject], reason: flags.message }
      const manifest = buildManifest('Block', { name: generatedName([subject]) }, spec)
      await printWrite(await write(flags, (options) => client.apply(manifest, options)), flags)
    })
