import { and, count, eq, inArray, lt, ne, sql } from 'drizzle-orm'
import type { Queries } from '../database.ts'
import { accountTokens as table } from '../schema/account-tokens.ts'

export type TokenRow = typeof table.$inferSelect
export type Sealed = { keyId: string; sealed: string }

type Place = Pick<TokenRow, 'id' | 'namespace' | 'name'>
type Version = Pick<TokenRow, 'id' | 'version'>

const inSeconds = (seconds: number) => sql`clock_timestamp() + ${seconds} * interval '1 second'`
const now = inSeconds(0)
const at = ({ id, version }: Version) => and(eq(table.id, id), eq(table.version, version))

export const readTokens = async (db: Queries, id: string): Promise<TokenRow | undefined> =>
  (await db.select().from(table).where(eq(table.id, id)))[0]

/** It replaces the person's earlier attempt at that route, so no one can fill the table. */
export async function beginAttempt(db: Queries, row: Place & Sealed): Promise<void> {
  await db
    .delete(table)
    .where(and(eq(table.state, 'begun'), eq(table.namespace, row.namespace), eq(table.name, row.name)))
  await db.insert(table).values({ ...row, state: 'begun' })
}

/** Gives an attempt once, and only while it is young enough. */
export async function takeAttempt(db: Queries, id: string, seconds: number): Promise<TokenRow | undefined> {
  const young = sql`${table.since} > ${inSeconds(-seconds)}`
  const [row] = await db
    .delete(table)
    .where(and(eq(table.id, id), eq(table.state, 'begun'), young))
    .returning()
  return row
}

export const dropOldAttempts = (db: Queries, seconds: number) =>
  db.delete(table).where(and(eq(table.state, 'begun'), lt(table.since, inSeconds(-seconds))))

export const holdTokens = (db: Queries, row: Place & Sealed) =>
  db.insert(table).values({ ...row, state: 'held' })

/** Says whether the caller alone may now use this version's refresh token. The claim runs out, as after a crash. */
export async function claimTokens(db: Queries, row: Version, seconds: number): Promise<boolean> {
  const claimed = await db
    .update(table)
    .set({ claimedUntil: inSeconds(seconds) })
    .where(and(at(row), eq(table.state, 'held'), lt(table.claimedUntil, now)))
    .returning({ id: table.id })
  return claimed.length > 0
}

export const shortenClaim = (db: Queries, row: Version, seconds: number) =>
  db
    .update(table)
    .set({ claimedUntil: inSeconds(seconds) })
    .where(at(row))

/** Stores refreshed tokens, also for a link that ended meanwhile: those are then the ones to revoke. */
export const replaceTokens = (db: Queries, row: Version, sealed: Sealed) =>
  db
    .update(table)
    .set({ ...sealed, version: row.version + 1, claimedUntil: new Date(0) })
    .where(at(row))

/** Also for a link whose row is lost. */
export const markDead = (db: Queries, { id, namespace, name, version }: Place & Version) =>
  db
    .insert(table)
    .values({ id, namespace, name, state: 'dead' })
    .onConflictDoUpdate({
      target: table.id,
      set: { state: 'dead', claimedUntil: new Date(0) },
      setWhere: and(eq(table.state, 'held'), eq(table.version, version)),
    })

export const listDead = (db: Queries): Promise<Place[]> =>
  db
    .select({ id: table.id, namespace: table.namespace, name: table.name })
    .from(table)
    .where(eq(table.state, 'dead'))

/**
 * Finds the tokens whose link has gone. Tokens are stored before their link is, so those of a link that history has
 * never seen are given `graceSeconds`.
 */
export function markUnlinked(db: Queries, graceSeconds: number) {
  const ofLink = sql`(kind, namespace, name) = ('AccountLink', account_tokens.namespace, account_tokens.name)`
  return db.execute(sql`
    update account_tokens set state = 'unlinked', since = ${now}
    where state in ('held', 'dead')
      and not exists (select from objects where ${ofLink} and body #>> '{spec,id}' = account_tokens.id::text)
      and (since < ${inSeconds(-graceSeconds)}
        or exists (select from changes where ${ofLink} and before #>> '{spec,id}' = account_tokens.id::text))`)
}

/** Takes some for revoking. One that is being refreshed waits, so that its newest tokens are revoked. */
export function claimUnlinked(db: Queries, most: number, seconds: number): Promise<TokenRow[]> {
  const free = and(eq(table.state, 'unlinked'), lt(table.claimedUntil, now))
  const some = db
    .select({ id: table.id })
    .from(table)
    .where(free)
    .orderBy(table.claimedUntil)
    .limit(most)
    .for('update', { skipLocked: true })
  return db
    .update(table)
    .set({ claimedUntil: inSeconds(seconds) })
    .where(and(inArray(table.id, some), free))
    .returning()
}

export const deleteTokens = (db: Queries, row: Version) => db.delete(table).where(at(row))

export const listSealedWith = (db: Queries, keyIds: string[], most: number): Promise<TokenRow[]> =>
  db.select().from(table).where(inArray(table.keyId, keyIds)).limit(most)

/** Keeps the version and any claim, so a refresh that is under way still stores its result. */
export const reseal = (db: Queries, row: Version, sealed: Sealed) =>
  db.update(table).set(sealed).where(at(row))

export const countTokens = (db: Queries) =>
  db
    .select({ state: table.state, keyId: table.keyId, rows: count() })
    .from(table)
    .where(ne(table.state, 'begun'))
    .groupBy(table.state, table.keyId)
