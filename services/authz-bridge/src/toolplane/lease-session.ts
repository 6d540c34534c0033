import { randomUUID } from 'node:crypto'
import {
  type Bus,
  type IndexPiece,
  type IndexPush,
  indexChannel,
  type LeaseRequest,
  leaseChannel,
} from '@toolplane/events'
import type { StoreRef } from '@toolplane/fga/settings'
import type { Logger } from '@toolplane/service-kit'
import type { Caches, Leased } from './leased-source.ts'
import { RouteIndex } from './route-index.ts'

export interface LeaseOptions extends Pick<LeaseRequest, 'bridge' | 'verifiesAgents'> {
  bus: Bus
  log: Logger
  cachesFor(index: RouteIndex, store: StoreRef): Caches
  onPush(push: IndexPush): void
}

const timeoutsMs = { join: 5000, renew: 1000, leave: 500 }

/** An index and a cache that last as long as no push is missed. */
export class Session {
  readonly id = randomUUID()
  readonly #options: LeaseOptions
  readonly #onEnd: () => void
  readonly #index = new RouteIndex()
  readonly #unsubscribe: () => void
  latest?: Leased
  #pieces: string[] = []
  #joined = false
  #until = -Infinity
  over = false

  constructor(options: LeaseOptions, onEnd: () => void) {
    this.#options = options
    this.#onEnd = onEnd
    this.#unsubscribe = options.bus.subscribe(indexChannel(this.id), (piece) => this.#receive(piece))
  }

  readonly held = (): boolean => !this.over && performance.now() < this.#until

  get leased(): Leased | undefined {
    return this.held() ? this.latest : undefined
  }

  async extend(): Promise<void> {
    const sentAt = performance.now()
    try {
      const { ttlMs } = await this.#request(this.#joined ? 'renew' : 'join')
      if (ttlMs <= 0 && !this.#joined) throw new Error('the syncer refused the session')
      if (ttlMs <= 0) this.#end()
      else if (!this.#joined) this.#options.log.info('deciding with a lease')
      this.#joined = true
      this.#until = sentAt + ttlMs
    } catch (error) {
      if (!this.held()) this.over = true
      throw error
    }
  }

  async leave(): Promise<void> {
    this.over = true
    // Unheard, the syncer waits for the lease to run out, which is as safe.
    await this.#request('leave').catch(() => {})
    this.#unsubscribe()
  }

  #request(action: LeaseRequest['action']) {
    const { bus, bridge, verifiesAgents } = this.#options
    return bus.request(leaseChannel, { action, bridge, session: this.id, verifiesAgents }, timeoutsMs[action])
  }

  #end(): void {
    this.over = true
    this.#onEnd()
  }

  #receive({ text, last }: IndexPiece): boolean {
    if (this.over) return false
    this.#pieces.push(text)
    if (!last) return true
    try {
      this.#apply(JSON.parse(this.#pieces.splice(0).join('')))
      return true
    } catch (err) {
      this.#options.log.error({ err }, 'could not apply a push; giving up the lease')
      this.#end()
      return false
    }
  }

  #apply(push: IndexPush): void {
    const { revision, store, end } = push
    const index = this.#index
    index.apply(push)
    this.#options.onPush(push)
    const caches = store ? this.#options.cachesFor(index, store) : this.latest
    this.latest = caches && { ...caches, index, revision, held: this.held }
    if (end) this.#end()
  }
}
