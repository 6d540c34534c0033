import type { Command } from 'commander'
import { checkSubject } from '../arguments.ts'
import { carryOutPlan } from '../carry-out-plan.ts'
import { connect } from '../connection.ts'
import { buildManifest, generatedName } from '../manifests/build-manifest.ts'
import { printWarnings, withoutNotes } from '../plan/sort-notes.ts'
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
      .argument('<subject>', 'user:ID, service_account:ID or agent:ID', checkSubject)
      .option('-y, --yes', 'do not ask before blocking yourself'),
  )
    .addHelpText('after', examples('block user:bob -m "Lost laptop"', 'block agent:triage-bot'))
    .action(async (subject: string, flags: WriteFlags & { yes?: boolean }) => {
      const { client } = await connect(flags)
      const spec = { subjects: [subject], reason: flags.message }
      const manifest = buildManifest('Block', { name: generatedName([subject]) }, spec)
      const plan = flags.yes ? undefined : await client.apply(manifest, { dryRun: true })
      const own = plan?.warnings.filter(({ code }) => code === 'own-block') ?? []
      if (plan && own.length > 0) {
        printWarnings({ warnings: own })
        const question = 'Block yourself?'
        return carryOutPlan(plan, flags, { question }, (options) => client.apply(manifest, options))
      }
      const result = await write(flags, (options) => client.apply(manifest, options))
      // Notes say whom grants reach, and a Block holds whatever is granted.
      await printWrite(flags.output ? result : withoutNotes(result), flags)
    })
