import { EventEmitter } from 'node:events'
import pLimit from 'p-limit'
import { Pool } from 'undici'
import { type Check, type Item, toBatches } from './checker-batches.ts'
import { registerObject } from './registers.ts'
import type { StoreRef } from './settings.ts'

export type { Check }

/** Without a model id, OpenFGA uses the store's newest model. */
export type CheckedStore = Pick<StoreRef, 'storeId'> & Partial<StoreRef>

export interface CheckerOptions {
  url: string
  token?: string
  /** For each request, which may first wait half as long for its turn. */
  timeoutMs: number
}

interface Outcome {
  allowed?: unknown
  error?: unknown
}

class StatusError extends Error {
  readonly status: number

  /** An error page from something in between may quote the request's headers, and this message is logged. */
  constructor(status: number, body: string, token?: string) {
    super(`OpenFGA answered ${status}: ${(token ? body.replaceAll(token, '[token]') : body).slice(0, 300)}`)
    this.status = status
  }
}

const connections = 64
const consistency = 'HIGHER_CONSISTENCY'

/** The reads that a decision needs. The SDK would cost several times the rest of the decision. */
export class Checker {
  readonly #pool: Pool
  readonly #inTurn = pLimit(connections)
  readonly #base: string
  readonly #headers: Record<string, string>
  readonly #timeoutMs: number
  readonly #token?: string

  constructor({ url, token, timeoutMs }: CheckerOptions) {
    const { origin, pathname } = new URL(url)
    this.#pool = new Pool(origin, { connections })
    this.#base = `${pathname.replace(/\/+$/, '')}/stores`
    this.#headers = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }) }
    this.#timeoutMs = Math.ceil(timeoutMs)
    this.#token = token
  }

  /** Answers in the order asked. If any one check fails, the whole call does. */
  async check(store: CheckedStore, checks: readonly Check[], now: number): Promise<boolean[]> {
    const answers = checks.map(() => false)
    await Promise.all(
      toBatches(checks, now).map(async (batch) => {
        const outcomes = await this.#send(store, batch)
        for (const [index, { position }] of batch.entries()) {
          const outcome = outcomes?.[index]
          if (outcome?.error || typeof outcome?.allowed !== 'boolean') {
            throw new Error(`OpenFGA failed a check: ${JSON.stringify(outcome?.error ?? 'no answer')}`)
          }
          answers[position] ||= outcome.allowed
        }
      }),
    )
    return answers
  }

  /** Names are not unique. Stores are listed oldest first, and the first of the name is taken. */
  async findStore(name: string): Promise<string | undefined> {
    let next = ''
    do {
      const page = await this.#request<{
        stores: { id: string; name: string }[]
        continuation_token?: string
      }>(`?${new URLSearchParams({ name, continuation_token: next })}`)
      const store = page.stores.find((candidate) => candidate.name === name)
      if (store) return store.id
      next = page.continuation_token ?? ''
    } while (next)
    return undefined
  }

  async newestModel(storeId: string): Promise<string | undefined> {
    const page = await this.#request<{ authorization_models: { id: string }[] }>(
      `/${storeId}/authorization-models?page_size=1`,
    )
    return page.authorization_models[0]?.id
  }

  /** OpenFGA goes on answering checks for a store that was deleted. */
  async storeExists(storeId: string): Promise<boolean> {
    try {
      await this.#request(`/${storeId}`)
      return true
    } catch (error) {
      if (error instanceof StatusError && error.status === 404) return false
      throw error
    }
  }

  /** What a register holds, as text to compare. Empty when it holds nothing. */
  async readRegister(storeId: string, name: string): Promise<string> {
    return (await this.readUsers(storeId, { object: registerObject(name) })).join(' ')
  }

  /** The users of an object's stored tuples. */
  async readUsers(storeId: string, tuple_key: { object: string; relation?: string }): Promise<string[]> {
    const users: string[] = []
    let next = ''
    do {
      const page = await this.#request<{ tuples: { key: { user: string } }[]; continuation_token?: string }>(
        `/${storeId}/read`,
        JSON.stringify({ tuple_key, page_size: 100, continuation_token: next, consistency }),
      )
      users.push(...page.tuples.map(({ key }) => key.user))
      next = page.continuation_token ?? ''
    } while (next)
    return users
  }

  close(): Promise<void> {
    return this.#pool.destroy()
  }

  async #send({ storeId, modelId }: CheckedStore, batch: Item[]): Promise<Record<number, Outcome>> {
    const shared = JSON.stringify({ authorization_model_id: modelId, consistency }).slice(0, -1)
    const [lone] = batch
    if (lone && batch.length === 1) {
      return [await this.#request<Outcome>(`/${storeId}/check`, `${shared},${lone.members}}`)]
    }
    const checks = batch.map(({ members }, index) => `{${members},"correlation_id":"${index}"}`)
    const { result } = await this.#request<{ result: Record<number, Outcome> }>(
      `/${storeId}/batch-check`,
      `${shared},"checks":[${checks.join(',')}]}`,
    )
    return result
  }

  /**
   * Sheds what OpenFGA cannot take while there is still time to answer the rest. In undici's own queue every request
   * would time out, each at the price of a connection, and no answer would come to fill the caches.
   */
  #request<Answer>(path: string, body?: string): Promise<Answer> {
    const latestStart = performance.now() + this.#timeoutMs / 2
    return this.#inTurn(() => {
      if (performance.now() > latestStart) throw new Error('OpenFGA is being asked more than it can answer')
      return this.#exchange<Answer>(path, body)
    })
  }

  async #exchange<Answer>(path: string, body?: string): Promise<Answer> {
    // undici takes an emitter for a signal, which costs a fraction of an AbortSignal.
    const signal: EventEmitter & { reason?: Error } = new EventEmitter()
    const timer = setTimeout(() => {
      signal.reason = new Error('OpenFGA did not answer in time')
      signal.emit('abort')
    }, this.#timeoutMs)
    try {
      const method = body ? 'POST' : 'GET'
      const response = await this.#pool.request({
        method,
        path: this.#base + path,
        headers: this.#headers,
        body,
        signal,
      })
      const text = await response.body.text()
      if (response.statusCode !== 200) throw new StatusError(response.statusCode, text, this.#token)
      return JSON.parse(text)
    } finally {
      clearTimeout(timer)
    }
  }
}
