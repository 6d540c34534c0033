import type { AccessRow } from '@toolplane/api'
import { isBlocked, isGroup, parseSubject, type Subject } from '@toolplane/model'
import { readSeenWith } from '@toolplane/store/queries/decisions-seen'
import { memoize } from 'es-toolkit'
import type { Context } from '../context.ts'
import type { Rights } from '../http/rights.ts'

/** Adds to each group's rows whom the decision log has seen with it, in the namespaces whose log the reader may read. */
export async function* withSeen<Row extends { item: AccessRow }>(
  rows: AsyncIterable<Row> | Iterable<Row>,
  { database: { db }, follower }: Context,
  rights: Rights,
  since?: Date,
): AsyncGenerator<Row> {
  const seenWith = memoize(async (group: string) => {
    const seen = await readSeenWith(db, parseSubject(group) as Subject, rights.namespaces('viewer'), since)
    const { objects } = await follower.catchUp()
    const blocked = seen.subjects.filter((subject) => isBlocked(objects, subject))
    return blocked.length > 0 ? { ...seen, blocked } : seen
  })
  for await (const row of rows) {
    const seen = isGroup(row.item.subject) ? await seenWith(row.item.subject) : undefined
    yield seen?.total ? { ...row, item: { ...row.item, seenWithGroup: seen } } : row
  }
}
