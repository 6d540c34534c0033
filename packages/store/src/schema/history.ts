import type { Stored, StoredKind } from '@toolplane/model'
import {
  bigint,
  boolean,
  index,
  integer,
  jsonb,
  pgTable,
  primaryKey,
  text,
  timestamp,
  uuid,
} from 'drizzle-orm/pg-core'
import type { Splice } from '../list-edits.ts'

const revisionNumber = (name: string) => bigint(name, { mode: 'number' }).notNull()

const identity = () => ({
  kind: text('kind').$type<StoredKind>().notNull(),
  namespace: text('namespace').notNull(),
  name: text('name').notNull(),
})

/** One row. Writers lock it until they commit, so revisions have no gaps and follow commit order. */
export const head = pgTable('head', {
  only: boolean('only').primaryKey().default(true),
  installation: uuid('installation').notNull().defaultRandom(),
  revision: revisionNumber('revision').default(0),
  revisionId: uuid('revision_id').notNull().defaultRandom(),
  time: timestamp('time', { withTimezone: true, precision: 3 }).notNull().defaultNow(),
})

export const revisions = pgTable(
  'revisions',
  {
    number: revisionNumber('number').primaryKey(),
    id: uuid('id').notNull(),
    parentId: uuid('parent_id').notNull(),
    time: timestamp('time', { withTimezone: true, precision: 3 }).notNull(),
    actor: text('actor').notNull(),
    reason: text('reason'),
    traceparent: text('traceparent'),
    /** Those of its changes. The empty name stands for the cluster. */
    namespaces: text('namespaces').array().notNull().default([]),
  },
  (table) => [index('revisions_by_time').on(table.time, table.number)],
)

/** Each time that the clock was found behind the last write: the revision that was newest, and what the clock read. */
export const clockSetBacks = pgTable(
  'clock_set_backs',
  {
    revision: revisionNumber('revision'),
    time: timestamp('time', { withTimezone: true, precision: 3 }).notNull(),
  },
  (table) => [primaryKey({ columns: [table.revision, table.time] })],
)

/** Runs of revisions that were dated by the slower of two clocks, and how far the other was ahead. */
export const clockDifferences = pgTable('clock_differences', {
  first: revisionNumber('first'),
  last: revisionNumber('last').primaryKey(),
  aheadMs: bigint('ahead_ms', { mode: 'number' }).notNull(),
})

/** How a change edits the long lists of its object's spec. They are empty in its `before`, and unless it is the base, in its `after`. */
export interface ListEdits {
  /** The revision of the object's last change whose `after` has them whole. */
  base: number
  /** How many of the object's changes follow the base, through this one. */
  depth: number
  lists: Record<string, Splice[]>
}

/** The history, and the outbox. A trigger refuses every update and delete, here and on `revisions`. */
export const changes = pgTable(
  'changes',
  {
    revision: revisionNumber('revision'),
    position: integer('position').notNull(),
    ...identity(),
    actor: text('actor'),
    before: jsonb('before').$type<Stored>(),
    after: jsonb('after').$type<Stored>(),
    /** Where it is set, only `wholeChanges` gives the true `before` and `after`. */
    edits: jsonb('edits').$type<ListEdits>(),
  },
  (table) => [
    primaryKey({ columns: [table.revision, table.position] }),
    index('changes_by_object').on(table.kind, table.namespace, table.name, table.revision),
    index('changes_by_namespace').on(table.namespace, table.revision, table.position),
    index('changes_by_actor').on(table.actor, table.revision, table.position),
  ],
)

/** The latest `after` of each object that exists. */
export const objects = pgTable(
  'objects',
  { ...identity(), body: jsonb('body').$type<Stored>().notNull() },
  (table) => [primaryKey({ columns: [table.kind, table.namespace, table.name] })],
)

/** Which objects have ever had each term of `termsOf`. A question about the past reads only their history. */
export const mentions = pgTable('mentions', { term: text('term').notNull(), ...identity() }, (table) => [
  primaryKey({ columns: [table.term, table.kind, table.namespace, table.name] }),
])

/** Who joined and left each Team, so that no question about members reads its versions. A trigger on `objects` fills it. */
export const teamMoves = pgTable(
  'team_moves',
  {
    team: text('team').notNull(),
    revision: revisionNumber('revision'),
    time: timestamp('time', { withTimezone: true, precision: 3 }).notNull(),
    joined: text('joined').array().notNull(),
    departed: text('departed').array().notNull(),
  },
  (table) => [primaryKey({ columns: [table.team, table.revision] })],
)
