import { randomUUID } from 'node:crypto'
import { setImmediate as nextTurn } from 'node:timers/promises'
import type { Bus } from '@toolplane/events'
import { type CountedCalls, countedCallsChannel, handoverChannel } from '@toolplane/events/rate-counts'
import { chunk } from 'es-toolkit'
import type { Counter } from './counter.ts'
import type { Counters } from './counters.ts'

type Counts = [Counter, calls: number][]

const sendAfterMs = 20
const heartbeatMs = 1000
// To count on a bridge that has gone costs little, and to overlook one that is only slow loosens every limit.
const silenceMs = 10_000
const sweepEveryMs = 30_000
// So many fit in a NATS message.
const countersPerMessage = 1000

/**
 * Shares counts with the other bridges. NATS hands a message back to its sender after all that it took earlier, so a
 * bridge that has its own back has heard of every call before it. No bridge waits for another, only for NATS.
 */
export class Peers {
  readonly #id = randomUUID()
  readonly #heard = new Map<string, { epoch: number; at: number }>()
  readonly #unsent = new Map<Counter, number>()
  readonly #sent = new Map<number, Counts>()
  readonly #stops: (() => void)[]
  #epoch = 0
  #sequence = 0
  #timer?: NodeJS.Timeout
  #immediate?: NodeJS.Immediate
  #round?: { ended: Promise<void>; end(): void }

  /** NATS counts as away once a call has waited `patienceMs` for it. */
  constructor(
    private readonly bus: Bus,
    private readonly counters: Counters,
    private readonly patienceMs: number,
  ) {
    const timers = [
      setInterval(() => this.#beat(), heartbeatMs),
      setInterval(() => counters.sweep(performance.now()), sweepEveryMs),
    ]
    this.#stops = [
      bus.subscribe(countedCallsChannel, (message) => void this.#hear(message)),
      bus.subscribe(handoverChannel(this.#id), (handover) => {
        const now = performance.now()
        for (const [key, periodMs, slots] of handover) counters.open(key, periodMs).adopt(now, slots)
      }),
      bus.onConnect(() => this.#startOver()),
      ...timers.map((timer) => () => clearInterval(timer)),
    ]
  }

  /** Of the other bridges. With none, this one limits by itself. */
  get count(): number {
    return this.bus.unready() ? 0 : this.#heard.size
  }

  /** Of a call that this bridge has counted. */
  tell(counter: Counter, urgently: boolean): void {
    if (this.count === 0) return
    counter.unconfirmed++
    this.#unsent.set(counter, (this.#unsent.get(counter) ?? 0) + 1)
    if (urgently) this.#sendSoon()
    else this.#timer ??= setTimeout(() => this.#send(), sendAfterMs)
  }

  /** Resolves when some calls have been confirmed, or NATS has been given up on. */
  confirmation(): Promise<void> {
    if (this.#unsent.size > 0) this.#sendSoon()
    if (this.#round) return this.#round.ended
    const timer = setTimeout(() => this.#startOver(), this.patienceMs)
    let end = () => {}
    const ended = new Promise<void>((resolve) => {
      end = resolve
    })
    this.#round = { ended: ended.then(() => clearTimeout(timer)), end }
    return ended
  }

  stop(): void {
    for (const stop of this.#stops) stop()
    this.#send()
    this.#heard.clear()
    this.#confirm(this.#sequence)
  }

  #sendSoon(): void {
    this.#immediate ??= setImmediate(() => this.#send())
  }

  #send(): void {
    clearTimeout(this.#timer)
    clearImmediate(this.#immediate)
    this.#timer = this.#immediate = undefined
    const batches = this.#unsent.size > 0 ? chunk([...this.#unsent], countersPerMessage) : [[]]
    this.#unsent.clear()
    for (const batch of batches) {
      const sequence = ++this.#sequence
      if (batch.length > 0) this.#sent.set(sequence, batch)
      const counts = batch.map(([{ key, periodMs }, calls]): CountedCalls['counts'][0] => [
        key,
        periodMs,
        calls,
      ])
      this.bus.publish(countedCallsChannel, { bridge: this.#id, epoch: this.#epoch, sequence, counts })
    }
  }

  #beat(): void {
    for (const [bridge, { at }] of this.#heard)
      if (performance.now() - at > silenceMs) this.#heard.delete(bridge)
    this.#send()
  }

  /** Others take the new epoch for a new bridge, and so each side hands over what the other has missed. */
  #startOver(): void {
    this.#epoch++
    this.#heard.clear()
    this.#send()
    this.#confirm(this.#sequence)
  }

  #confirm(through: number): void {
    for (const [sequence, batch] of this.#sent) {
      if (sequence > through) break
      this.#sent.delete(sequence)
      for (const [counter, calls] of batch) counter.unconfirmed -= calls
    }
    this.#round?.end()
    this.#round = undefined
  }

  #hear({ bridge, epoch, sequence, counts }: CountedCalls): void {
    if (bridge === this.#id) {
      this.#confirm(sequence)
      return
    }
    const now = performance.now()
    for (const [key, periodMs, calls] of counts) this.counters.open(key, periodMs).add(now, calls)
    const isNew = this.#heard.get(bridge)?.epoch !== epoch
    this.#heard.set(bridge, { epoch, at: now })
    if (isNew) void this.#handOver(bridge)
  }

  async #handOver(bridge: string): Promise<void> {
    this.#send()
    for (const some of chunk(this.counters.sweep(performance.now()), countersPerMessage)) {
      // Calls that it heard of after the handover would be counted twice.
      if (this.#unsent.size > 0) this.#send()
      const now = performance.now()
      this.bus.publish(
        handoverChannel(bridge),
        some.map((counter) => [counter.key, counter.periodMs, counter.share(now)]),
      )
      await nextTurn()
    }
  }
}
