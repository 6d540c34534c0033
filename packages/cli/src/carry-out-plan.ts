import type { PlanResult, WriteOptions } from '@toolplane/client'
import { exitCodes } from './failure.ts'
import { confirmed } from './terminal/confirm.ts'
import { printData, warn } from './terminal/output.ts'
import { printWrite, type WriteFlags, write } from './writing.ts'

/** Follows a plan that has been shown: with --yes, or a yes on the terminal, it is carried out. */
export async function carryOutPlan(
  plan: PlanResult,
  flags: WriteFlags & { yes?: boolean },
  { question, hasWork = plan.changes.length > 0 }: { question: string; hasWork?: boolean },
  work: (options: WriteOptions) => Promise<PlanResult>,
): Promise<void> {
  if (hasWork && (flags.yes || (!flags.output && (await confirmed(question))))) {
    const result = await write(flags, work)
    // The plan has shown the warnings.
    return printWrite(flags.output ? result : { ...result, warnings: [] }, flags)
  }
  if (flags.output) await printData(plan, flags.output)
  if (!hasWork) return
  warn('Nothing was changed; --yes carries the plan out.')
  process.exitCode = exitCodes.changes.code
}
