import { setTimeout as sleep } from 'node:timers/promises'
import { limits } from '@toolplane/model'
import {
  claimTokens,
  markDead,
  readTokens,
  replaceTokens,
  shortenClaim,
  type TokenRow,
} from '@toolplane/store/queries/account-tokens'
import pRetry from 'p-retry'
import pTimeout from 'p-timeout'
import type { Account } from './account.ts'
import { endsLink, refreshTokens } from './authorization-server.ts'
import type { Context } from './context.ts'
import { Problem } from './problem.ts'

/** Longer than a refresh can take, so that it runs out only after a crash. */
export const claimSeconds = limits.authorizationServerSeconds + 10
const pauseAfterFailureSeconds = 2
// The proxy gives up after 10 s.
const patienceMs = 7000
const patienceWithUsableTokenMs = 2000
const pollMs = 50
const storeForMs = 600_000

export interface Held {
  row: TokenRow
  account: Account
}

const usable = ({ tokens }: Account) => Date.now() < (tokens.expiresAt ?? Infinity)
const due = ({ tokens }: Account) => Date.now() >= (tokens.refreshAt ?? Infinity)

/** Gives each account's newest tokens. A refresh token may work only once, so one replica at a time uses it. */
export class TokenKeeper {
  readonly #refreshing = new Map<string, Promise<unknown>>()
  readonly #stopping = new AbortController()

  constructor(private readonly context: Context) {}

  /** Nothing if the link is dead. */
  async read(place: Pick<TokenRow, 'id' | 'namespace' | 'name'>): Promise<Held | undefined> {
    const { db, keyring } = this.context
    const row = await readTokens(db, place.id)
    if (!row) await markDead(db, { ...place, version: 0 })
    return row?.state === 'held' ? { row, account: await keyring.open<Account>(row) } : undefined
  }

  /** The account with a token that works now, or nothing if the link is dead. */
  async fresh({ row, account }: Held): Promise<Account | undefined> {
    const { refreshToken } = account.tokens
    if (!due(account) || (!refreshToken && usable(account))) return account
    if (!refreshToken) return void (await markDead(this.context.db, row))

    const deadline = performance.now() + (usable(account) ? patienceWithUsableTokenMs : patienceMs)
    const late = new Problem('upstream', `${account.server.issuer} has not refreshed the token yet`)
    try {
      for (; performance.now() < deadline; await sleep(pollMs)) {
        await pTimeout(this.#refreshOnce({ row, account }, refreshToken), {
          milliseconds: Math.max(deadline - performance.now(), 1),
          message: late,
        })
        const newest = await this.read(row)
        if (newest?.row.version !== row.version) return newest?.account
      }
      throw late
    } catch (error) {
      if (usable(account)) return account
      throw error
    }
  }

  /** Waits for the refreshes under way, whose tokens would otherwise be lost. */
  async stop(): Promise<void> {
    const timer = setTimeout(() => this.#stopping.abort(), claimSeconds * 1000)
    await Promise.allSettled(this.#refreshing.values())
    clearTimeout(timer)
  }

  /** It goes on when the request that began it has given up. */
  #refreshOnce(held: Held, refreshToken: string): Promise<unknown> {
    const { id } = held.row
    const running =
      this.#refreshing.get(id) ?? this.#refresh(held, refreshToken).finally(() => this.#refreshing.delete(id))
    this.#refreshing.set(id, running)
    return running
  }

  async #refresh({ row, account }: Held, refreshToken: string): Promise<void> {
    const { db, keyring, log, metrics } = this.context
    if (!(await claimTokens(db, row, claimSeconds))) return
    const tokens = await refreshTokens(this.context, account, refreshToken).catch(async (err: Problem) => {
      const dead = endsLink(account, err)
      metrics.refreshes.inc({ outcome: dead ? 'dead' : 'failed' })
      log[dead ? 'info' : 'warn']({ route: account.route, subject: account.subject }, err.message)
      await (dead ? markDead(db, row) : shortenClaim(db, row, pauseAfterFailureSeconds))
      if (!dead) throw err
    })
    if (!tokens) return
    const sealed = await keyring.seal(row.id, { ...account, tokens })
    // The old refresh token is spent, and this is the only copy of the new one.
    await pRetry(async () => await replaceTokens(db, row, sealed), {
      retries: Infinity,
      minTimeout: 50,
      maxTimeout: 250,
      maxRetryTime: storeForMs,
      signal: this.#stopping.signal,
    })
    metrics.refreshes.inc({ outcome: 'ok' })
  }
}
