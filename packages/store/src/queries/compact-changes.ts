import { type Change, describeRef, type ObjectRef, refOf, type Stored, traitsOf } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { sql } from 'drizzle-orm'
import { sumBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import { splicesBetween } from '../list-edits.ts'
import type { ListEdits } from '../schema/history.ts'
import { sameObject } from './read-past.ts'
import { abridge } from './whole-changes.ts'

// Only lists that give: during an upgrade, an older replica may take one for empty.
const editedFields = ['members', 'subjects', 'tools', 'content', 'approved']
const shortestList = 50
/** A version is read from at most so many rows. */
const longestChain = 200

const listOf = (object: Stored | undefined, field: string): unknown[] =>
  (object?.spec as Record<string, unknown[] | undefined> | undefined)?.[field] ?? []

/** The edits of those long lists that mostly stay. */
function editsOf({ kind, before, after }: Change): ListEdits['lists'] {
  const lists: ListEdits['lists'] = {}
  for (const field of traitsOf(kind).restricts ? [] : editedFields) {
    const [had, has] = [listOf(before, field), listOf(after, field)]
    if (had.length < shortestList || has.length < shortestList) continue
    const splices = splicesBetween(had, has)
    if (sumBy(splices, ([, removed, added]) => removed.length + added.length) < has.length / 2)
      lists[field] = splices
  }
  return lists
}

function* editsOfAll(changes: Change[]) {
  const found = new Map<Change, ListEdits['lists']>()
  for (const change of changes) {
    const lists = editsOf(change)
    if (Object.keys(lists).length > 0) found.set(change, lists)
    yield
  }
  return found
}

interface Previous extends ObjectRef {
  revision: number
  /** The `revision` of its `after`. */
  version: number | null
  edits: ListEdits | null
}

async function readPrevious(db: Queries, refs: ObjectRef[]): Promise<Map<string, Previous>> {
  const rows = await rowsOf<Previous>(
    db,
    sql`select wanted.*, revision::float8, after -> 'revision' as version, edits
        from jsonb_to_recordset(${JSON.stringify(refs.map(refOf))}::text::jsonb) as wanted(kind text, namespace text, name text),
          lateral (select * from changes where ${sameObject} order by revision desc limit 1) previous`,
  )
  return new Map(rows.map((row) => [describeRef(row), row]))
}

/** Where these edits can go on from the object's previous change. */
function nextLink({ before }: Change, lists: ListEdits['lists'], previous?: Previous): ListEdits | undefined {
  if (!previous || previous.version !== before?.revision) return undefined
  const { edits, revision } = previous
  if (!edits?.depth) return { base: revision, depth: 1, lists }
  const follows = edits.depth < longestChain && Object.keys(lists).every((field) => field in edits.lists)
  return follows ? { base: edits.base, depth: edits.depth + 1, lists } : undefined
}

/** What to store in place of those changes that edit a long list. `wholeChanges` reads them back. */
export async function compactChanges(tx: Queries, revision: number, changes: Change[]) {
  const edited = await inSteps(editsOfAll(changes))
  const compacted = new Map<Change, Change & { edits: ListEdits }>()
  if (edited.size === 0) return compacted
  const previous = await readPrevious(tx, [...edited.keys()])
  for (const [change, lists] of edited) {
    const emptied = (object?: Stored) => object && abridge(object, Object.keys(lists))
    const link = nextLink(change, lists, previous.get(describeRef(change)))
    compacted.set(change, {
      ...change,
      before: emptied(change.before),
      after: link ? emptied(change.after) : change.after,
      edits: link ?? { base: revision, depth: 0, lists },
    })
  }
  return compacted
}
