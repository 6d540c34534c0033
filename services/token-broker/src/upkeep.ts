import { limits } from '@toolplane/model'
import { startWorker, type Worker } from '@toolplane/service-kit'
import {
  claimUnlinked,
  countTokens,
  deleteTokens,
  dropOldAttempts,
  listSealedWith,
  markUnlinked,
  reseal,
  shortenClaim,
  type TokenRow,
} from '@toolplane/store/queries/account-tokens'
import { clamp, sumBy } from 'es-toolkit'
import type { Account } from './account.ts'
import { endsLink, revokeTokens } from './authorization-server.ts'
import type { Context } from './context.ts'
import type { Problem } from './problem.ts'
import { claimSeconds } from './token-keeper.ts'

const linkWithinSeconds = 300
const revocationsAtOnce = 50
const resealedAtOnce = 500
const longestPauseSeconds = 3600

async function revoke(context: Context, row: TokenRow): Promise<void> {
  const { db, keyring, log, metrics } = context
  let account: Account | undefined
  try {
    account = row.sealed ? await keyring.open<Account>(row) : undefined
    const revoked = account && (await revokeTokens(context, account))
    metrics.revocations.inc({ outcome: revoked ? 'ok' : 'unsupported' })
  } catch (err) {
    const waited = (Date.now() - row.since.getTime()) / 1000
    const hopeless = waited > limits.revocationSeconds || (account && endsLink(account, err as Problem))
    metrics.revocations.inc({ outcome: hopeless ? 'abandoned' : 'failed' })
    const { route, subject } = account ?? {}
    log.warn({ err, route, subject }, `could not revoke tokens; ${hopeless ? 'deleting them' : 'retrying'}`)
    if (!hopeless) return void (await shortenClaim(db, row, clamp(waited / 2, 1, longestPauseSeconds)))
  }
  await deleteTokens(db, row)
}

/** Revokes and deletes the tokens of links that have gone. Several at once, so that one slow server holds up no other. */
function revokeUnlinked(context: Context): Worker {
  const { db, log } = context
  const running = new Set<Promise<unknown>>()
  const worker = startWorker({ task: 'revoke tokens', log, everyMs: 2000 }, async () => {
    for (const row of await claimUnlinked(db, revocationsAtOnce - running.size, 2 * claimSeconds)) {
      const revoking = revoke(context, row)
        .catch((err) => log.warn({ err }, 'could not record a revocation'))
        .finally(() => {
          running.delete(revoking)
          worker.wake()
        })
      running.add(revoking)
    }
  })
  return { ...worker, stop: async () => void (await worker.stop().then(() => Promise.all(running))) }
}

async function moveToCurrentKey({ db, keyring }: Context): Promise<boolean> {
  if (keyring.olderIds.length === 0) return false
  let moved = 0
  for (const row of await listSealedWith(db, keyring.olderIds, resealedAtOnce)) {
    const content = await keyring.open<object>(row).catch(() => undefined)
    if (!content) continue
    await reseal(db, row, await keyring.seal(row.id, content))
    moved++
  }
  return moved > 0
}

export async function countByKey({ db, keyring, metrics }: Context) {
  const counts = await countTokens(db)
  const total = (holds: (count: (typeof counts)[number]) => unknown) =>
    sumBy(counts.filter(holds), ({ rows }) => rows)
  const unreadable = total(({ keyId, state }) => state === 'held' && !keyring.has(keyId ?? ''))
  const onOlderKeys = total(({ keyId }) => keyring.olderIds.includes(keyId ?? ''))
  const [linked, unrevoked] = ['held', 'unlinked'].map((wanted) => total(({ state }) => state === wanted))
  for (const [state, rows] of Object.entries({ linked, unrevoked, unreadable, older_key: onOlderKeys }))
    metrics.accounts.set({ state }, rows ?? 0)
  return { unreadable, onOlderKeys }
}

/** Every replica does all of this, and they share the work by claims. Wake it when a link has gone. */
export function startUpkeep(context: Context): Worker {
  const { db, log } = context
  const revoker = revokeUnlinked(context)
  const sweeper = startWorker({ task: 'look after the tokens', log, everyMs: 30_000 }, async () => {
    await markUnlinked(db, linkWithinSeconds)
    revoker.wake()
    await dropOldAttempts(db, limits.linkAttemptSeconds)
    if (await moveToCurrentKey(context)) sweeper.wake()
    await countByKey(context)
  })
  return { wake: sweeper.wake, stop: async () => void (await Promise.all([sweeper.stop(), revoker.stop()])) }
}
