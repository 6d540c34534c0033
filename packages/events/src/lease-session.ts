import { randomUUID } from 'node:crypto'
import type { Logger } from '@toolplane/service-kit'
import {
  type IndexPiece,
  indexChannel,
  type LeaseHolder,
  type LeaseRequest,
  leaseChannel,
  type Push,
} from './bridge-lease.ts'
import type { Bus } from './bus.ts'

export interface LeaseOptions<Pushed extends Push, State>
  extends Pick<LeaseRequest, 'bridge' | 'verifiesAgents'> {
  holder: LeaseHolder
  bus: Bus
  log: Logger
  /** Starts a session's state from nothing. Gives the way to apply each push, which gives the state after it. */
  begin(held: () => boolean): (push: Pushed) => State | undefined
}

const timeoutsMs = { join: 5000, renew: 1000, leave: 500 }

/** State that lasts as long as no push is missed. */
export class Session<Pushed extends Push, State> {
  readonly id = randomUUID()
  readonly #options: LeaseOptions<Pushed, State>
  readonly #onEnd: () => void
  readonly #apply: (push: Pushed) => State | undefined
  readonly #unsubscribe: () => void
  latest?: State
  #pieces: string[] = []
  #joined = false
  #until = -Infinity
  over = false

  constructor(options: LeaseOptions<Pushed, State>, onEnd: () => void) {
    this.#options = options
    this.#onEnd = onEnd
    this.#apply = options.begin(this.held)
    this.#unsubscribe = options.bus.subscribe(indexChannel(options.holder, this.id), (piece) =>
      this.#receive(piece),
    )
  }

  readonly held = (): boolean => !this.over && performance.now() < this.#until

  get leased(): State | undefined {
    return this.held() ? this.latest : undefined
  }

  async extend(): Promise<void> {
    const sentAt = performance.now()
    try {
      const { ttlMs } = await this.#request(this.#joined ? 'renew' : 'join')
      if (ttlMs <= 0 && !this.#joined) throw new Error('the syncer refused the session')
      if (ttlMs <= 0) this.#end()
      else if (!this.#joined) this.#options.log.info('answering with a lease')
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
    const { bus, holder, bridge, verifiesAgents } = this.#options
    return bus.request(
      leaseChannel(holder),
      { action, bridge, session: this.id, verifiesAgents },
      timeoutsMs[action],
    )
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
      const push: Pushed = JSON.parse(this.#pieces.splice(0).join(''))
      this.latest = this.#apply(push)
      if (push.end) this.#end()
      return true
    } catch (err) {
      this.#options.log.error({ err }, 'could not apply a push; giving up the lease')
      this.#end()
      return false
    }
  }
}
