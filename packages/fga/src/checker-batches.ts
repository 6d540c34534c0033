import type { TupleKey } from '@toolplane/model'
import { chunk } from 'es-toolkit'

export interface Check extends TupleKey {
  /** Group objects that the user is a member of for this check alone. */
  groups?: readonly string[]
}

/** One check as OpenFGA takes it. A check with many groups is several, and holds if any of them does. */
export interface Item {
  /** The position of its check. */
  position: number
  /** JSON members, without the braces. */
  members: string
}

// OpenFGA's defaults. It takes about 600 KB in a request.
const checksPerBatch = 50
const groupsPerCheck = 100
const bytesPerBatch = 400_000

/** Cuts checks into requests that OpenFGA accepts. */
export function toBatches(checks: readonly Check[], now: number): Item[][] {
  const context = { now: new Date(now).toISOString() }
  const batches: Item[][] = []
  let batch: Item[] = []
  let room = 0
  for (const [position, { user, relation, object, groups }] of checks.entries()) {
    for (const some of groups?.length ? chunk(groups, groupsPerCheck) : [undefined]) {
      const members = JSON.stringify({
        tuple_key: { user, relation, object },
        contextual_tuples: some && {
          tuple_keys: some.map((group) => ({ user, relation: 'member', object: group })),
        },
        context,
      }).slice(1, -1)
      const bytes = Buffer.byteLength(members)
      if (bytes > room || batch.length === checksPerBatch) {
        batch = []
        batches.push(batch)
        room = bytesPerBatch
      }
      batch.push({ position, members })
      room -= bytes
    }
  }
  return batches
}
