import type { OffboardResult } from '@toolplane/client'
import type { Command } from 'commander'
import { checkSubject } from '../arguments.ts'
import { carryOutPlan } from '../carry-out-plan.ts'
import { connect } from '../connection.ts'
import { printPlan } from '../plan/print-plan.ts'
import { examples } from '../terminal/help.ts'
import { print } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags } from '../writing.ts'

const alsoDone = ({ cancelled, unlinked }: OffboardResult): string[] => [
  ...cancelled.map((id) => `cancel request ${id}`),
  ...unlinked.map((route) => `unlink their account at ${route}`),
]

export const offboard = (program: Command) =>
  withWriteFlags(
    program
      .command('offboard')
      .summary('block someone and take away all that they have')
      .description(
        'In one revision: block a subject, take it out of every grant, team, role and request policy that the API manages, cancel its requests and unlink its accounts. It shows the plan and asks first, and lists what other managers still hold.',
      )
      .argument('<subject>', 'user:ID or service_account:ID', checkSubject)
      .option('-y, --yes', 'do not ask'),
  )
    .addHelpText('after', examples('offboard user:bob -m "Left the company"'))
    .action(async (subject: string, flags: WriteFlags & { yes?: boolean }) => {
      const { client } = await connect(flags)
      const plan = await client.offboard(subject, { dryRun: true, reason: flags.message })
      if (!flags.output) {
        print(alsoDone(plan))
        printPlan(plan)
      }
      // Not tied to the plan's revision: whatever they are given meanwhile should go too.
      const hasWork = plan.changes.length + alsoDone(plan).length > 0
      await carryOutPlan(plan, flags, { hasWork, question: `Offboard ${subject}?` }, (options) =>
        client.offboard(subject, options),
      )
    })
