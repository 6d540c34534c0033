import { keyOf } from '@toolplane/model/schemaless'
import type { Write } from './change-flow.tsx'

interface Wanted {
  kind: string
  metadata: { namespace?: string; name: string }
}

/** Never replaces an object. The write is tied to its plan, so it cannot replace one that is made meanwhile either. */
export const creating =
  (...manifests: Wanted[]): Write =>
  async (client, options) => {
    const plan = await client.apply(manifests, options)
    const isNew = ({ kind }: Wanted) =>
      plan.changes.some((one) => one.kind === kind && one.action === 'create')
    const taken = options.dryRun && manifests.find((manifest) => !isNew(manifest))
    if (!taken) return plan
    throw new Error(
      `${taken.kind} ${keyOf({ namespace: '', ...taken.metadata })} exists; choose another name`,
    )
  }
