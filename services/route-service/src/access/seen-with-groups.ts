import type { AccessRow } from '@toolplane/api'
import { isGroup, parseSubject, type Subject } from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import { readSeenWith } from '@toolplane/store/queries/decisions-seen'
import { memoize } from 'es-toolkit'
import type { Rights } from '../http/rights.ts'

/** Adds to each group's rows whom the decision log has seen with it, in the namespaces whose log the reader may read. */
export async function* withSeen<Row extends { item: AccessRow }>(
  rows: AsyncIterable<Row> | Iterable<Row>,
  db: Queries,
  rights: Rights,
  since?: Date,
): AsyncGenerator<Row> {
  const seenWith = memoize((group: string) =>
    readSeenWith(db, parseSubject(group) as Subject, rights.namespaces('viewer'), since),
  )
  for await (const row of rows) {
    const seen = isGroup(row.item.subject) ? await seenWith(row.item.subject) : undefined
    yield seen?.total ? { ...row, item: { ...row.item, seenWithGroup: seen } } : row
  }
}
