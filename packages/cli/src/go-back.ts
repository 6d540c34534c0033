import type { Client, PlanOptions, PlanResult } from '@toolplane/client'
import { carryOutPlan } from './carry-out-plan.ts'
import { connect, devDirectoryOf } from './connection.ts'
import { printPlan } from './plan/print-plan.ts'
import { warn } from './terminal/output.ts'
import type { WriteFlags } from './writing.ts'

interface WayBack {
  /** The revision whose objects return. */
  toRevision: number
  question: string
  send(client: Client, options: PlanOptions): Promise<PlanResult>
}

/** Shows the plan of a rollback or an undo, asks, and carries it out. */
export async function goBack(flags: WriteFlags & { yes?: boolean }, { toRevision, question, send }: WayBack) {
  const connection = await connect(flags)
  const { client } = connection
  const plan = await send(client, { dryRun: true, takeOver: flags.takeOver })
  if (!flags.output) printPlan(plan)
  const dir = plan.changes.length > 0 && (await devDirectoryOf(connection, flags))
  const inDev = dir
    ? await (await import('./upstreams/dev-rollback.ts')).planInDev(client, dir, toRevision, plan)
    : undefined
  warn(inDev?.warnings ?? [])
  await carryOutPlan(plan, flags, { question }, (options) => {
    const sendPlanned = (plannedAt: number) => send(client, { ...options, plannedAt })
    return inDev ? inDev.carryOut(sendPlanned, options) : sendPlanned(plan.revision)
  })
}
