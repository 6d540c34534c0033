import type { PlanResult } from '@toolplane/api'
import { undoneBy } from '@toolplane/audit'
import { type Change, describeRef, isDeclaredChange, limits } from '@toolplane/model'
import { type LastChange, lastChanges } from '@toolplane/store/queries/last-changes'
import { listChanges } from '@toolplane/store/queries/list-changes'
import { chunk } from 'es-toolkit'
import type { Context } from '../context.ts'
import type { Rights } from '../http/rights.ts'
import { summaryFor } from '../rollout/revision-endpoints.ts'

async function trace({ database }: Context, change: Change, revision: number): Promise<LastChange[]> {
  const { kind, namespace, name } = change
  const rows = await listChanges(database.db, {
    kind,
    namespaces: [namespace],
    name,
    afterRevision: 0,
    before: [revision + 1, 0],
    limit: limits.tracedVersions,
  })
  return undoneBy(
    change,
    rows.map((row) => ({ ...row, before: row.before ?? undefined, after: row.after ?? undefined })),
  )
}

/** A plan's changes, each with the revisions whose work it would undo. To create an object undoes its deletion. */
export async function withUndone(
  context: Context,
  rights: Rights,
  { revision, changes: listed }: PlanResult,
  changes: Change[],
): Promise<PlanResult['changes']> {
  const declared = changes.filter(isDeclaredChange)
  const undone = new Map<string, LastChange[]>()
  for (const change of declared.filter(({ before }) => before).slice(0, limits.tracedObjects))
    undone.set(describeRef(change), await trace(context, change, revision))
  const others = declared.filter((change) => !undone.has(describeRef(change)))
  for (const refs of chunk(others, 5000))
    for (const last of await lastChanges(context.database.db, refs, revision))
      undone.set(describeRef(last), [last])

  return listed.map((change) => {
    const rows = undone.get(describeRef({ ...change, namespace: change.namespace ?? '' }))
    const undoes = rows?.map((row) =>
      summaryFor(rights, { ...row, number: row.revision, time: new Date(row.time) }),
    )
    return undoes?.length ? { ...change, undoes } : change
  })
}
