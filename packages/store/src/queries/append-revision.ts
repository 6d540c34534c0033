import type { Change, Revision } from '@toolplane/model'
import { termsOf } from '@toolplane/model'
import { type SQL, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { recordClockDifference } from './clock.ts'
import { compactChanges } from './compact-changes.ts'
import { textArray } from './read-past.ts'

// Postgres takes a few tens of milliseconds over this much.
const sliceLength = 200_000

function newTerms({ before, after }: Change): string[] {
  const known = new Set(before && termsOf(before))
  return after ? termsOf(after).filter((term) => !known.has(term)) : []
}

/** As JSON lists. `body` is the object's present form, where `after` is not that. */
function* slicesOf(changes: Change[], compacted: Map<Change, Change>): Generator<string> {
  let rows: string[] = []
  let length = 0
  for (const [position, change] of changes.entries()) {
    const stored = compacted.get(change)
    const row = JSON.stringify({
      position,
      terms: newTerms(change),
      body: stored && change.after,
      ...(stored ?? change),
    })
    if (length > 0 && length + row.length > sliceLength) {
      yield `[${rows}]`
      ;[rows, length] = [[], 0]
    }
    rows.push(row)
    length += row.length
  }
  yield `[${rows}]`
}

/**
 * The changes go in JSON parameters, so that a small revision takes one statement and a large one few.
 * `betweenSlices` may throw, to give the transaction up.
 */
export async function appendRevision(
  tx: Queries,
  revision: Revision,
  betweenSlices?: () => Promise<void>,
): Promise<void> {
  const { number, id, parentId, actor, changes, reason = null, traceparent = null } = revision
  await recordClockDifference(tx, number, revision.time)
  const time = revision.time.toISOString()
  const namespaces = textArray([...new Set(changes.map(({ namespace }) => namespace))])
  // With the first slice, since the trigger that fills `team_moves` reads the head.
  let opening: SQL | undefined = sql`numbered as (
      insert into revisions (number, id, parent_id, time, actor, reason, traceparent, namespaces)
      values (${number}, ${id}, ${parentId}, ${time}, ${actor}, ${reason}, ${traceparent}, ${namespaces})
    ), advanced as (update head set revision = ${number}, revision_id = ${id}, time = ${time}),`
  for (const slice of slicesOf(changes, await compactChanges(tx, number, changes))) {
    if (!opening) await betweenSlices?.()
    await tx.execute(sql`
      with ${opening} given as materialized (
        select * from jsonb_to_recordset(${slice}::text::jsonb) as change(position integer, kind text, namespace text,
          name text, actor text, before jsonb, after jsonb, edits jsonb, body jsonb, terms text[])
      ), recorded as (
        insert into changes (revision, position, kind, namespace, name, actor, before, after, edits)
        select ${number}, position, kind, namespace, name, coalesce(actor, ${actor}), before, after, edits from given
      ), mentioned as (
        insert into mentions (term, kind, namespace, name)
        select unnest(terms), kind, namespace, name from given on conflict do nothing
      ), written as (
        insert into objects (kind, namespace, name, body)
        select kind, namespace, name, coalesce(body, after) from given where after is not null
        on conflict (kind, namespace, name) do update set body = excluded.body
      )
      -- Row by row through the key: the planner guesses 100 rows for any JSON, and would scan the table.
      delete from objects where ctid = any (array(
        select (select ctid from objects where (kind, namespace, name) = (given.kind, given.namespace, given.name))
        from given where after is null
      ))`)
    opening = undefined
  }
}
