import { randomUUID } from 'node:crypto'
import type { Bus } from '@toolplane/events'
import { type Mail, mailChannel } from '@toolplane/events/toolset-sessions'
import { limits, MultiMap } from '@toolplane/model'
import { LRUCache } from 'lru-cache'

type Listener = (text: string) => void

// A NATS message holds 1 MiB, and JSON spends up to six bytes on a character.
const partLength = 160_000

/** What a message costs besides its text. */
const postage = 4096

/** Takes a text to whoever waits at an address, on this replica or another. Between replicas it needs NATS. */
export class Mailbox {
  readonly #listeners = new MultiMap<Listener>()
  readonly #unfinished = new LRUCache<string, string[]>({
    max: limits.toolsetMailsInProgress,
    ttl: 30_000,
    ttlAutopurge: true,
  })
  readonly #spent = new LRUCache<string, number>({
    max: limits.toolsetSessions,
    ttl: 10_000,
    noUpdateTTL: true,
  })
  readonly #replica = randomUUID()
  readonly #bus: Bus
  #sent = 0

  constructor(bus: Bus) {
    this.#bus = bus
    bus.subscribe(mailChannel, (mail) => void this.#receive(mail))
  }

  /** Gives the way to stop. */
  listen(address: string, listener: Listener): () => void {
    this.#listeners.add(address, listener)
    return () => this.#listeners.delete(address, listener)
  }

  /** For an address at which only one waits. */
  send(address: string, text: string, owner?: string): void {
    if (!this.deliver(address, text) && this.#affords(owner, text)) this.#publish(address, text)
  }

  /** For all who wait there. */
  announce(address: string, text: string, owner?: string): void {
    this.deliver(address, text)
    if (this.#affords(owner, text)) this.#publish(address, text)
  }

  /** On this replica alone. Says whether anyone waits. */
  deliver(address: string, text: string): boolean {
    const listeners = [...this.#listeners.get(address)]
    for (const listener of listeners) listener(text)
    return listeners.length > 0
  }

  /** What a caller or their upstream can repeat at will names its `owner`, who cannot then flood NATS. */
  #affords(owner: string | undefined, text: string): boolean {
    if (owner === undefined) return true
    const spent = this.#spent.get(owner) ?? 0
    this.#spent.set(owner, spent + text.length + postage)
    return spent < limits.toolsetMailBytesPerCaller
  }

  #publish(address: string, text: string): void {
    const id = `${this.#replica}.${this.#sent++}`
    for (let index = 0, last = false; !last; index++) {
      const end = (index + 1) * partLength
      last = end >= text.length
      this.#bus.publish(mailChannel, { address, id, index, last, text: text.slice(end - partLength, end) })
    }
  }

  #receive({ address, id, index, last, text }: Mail): void {
    if (id.startsWith(this.#replica) || this.#listeners.get(address).size === 0) return
    const parts = this.#unfinished.get(id) ?? []
    this.#unfinished.delete(id)
    // A part was lost, and the rest is of no use.
    if (parts.length !== index) return
    parts.push(text)
    if (last) this.deliver(address, parts.join(''))
    else this.#unfinished.set(id, parts)
  }
}

/** Of a client's open streams. An empty text ends them. */
export const streamAddress = (clientKey: string): string => `${clientKey} stream`
