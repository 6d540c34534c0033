// An older server asks for input in the middle of a call, while a modern client expects that call to end with the
// question and be sent again with the answer. So the call waits here, and the replica that gets the answer takes it over.
import { randomUUID } from 'node:crypto'
import { EventEmitter, on } from 'node:events'
import { limits } from '@toolplane/model'
import type { Mailbox } from '../mailbox.ts'
import { messageOf, messageText } from '../protocol/messages.ts'
import { Quota } from '../quota.ts'
import type { Messages } from './member.ts'

/** A request that a route is working on. */
export interface Running {
  messages: Messages
  /** Lets go of it. With `cancel`, the server is told. */
  stop(cancel: boolean): void
}

const takeOverMs = 2000
const [taken, ended] = ['taken', 'ended']

export class ParkedCalls {
  readonly #quota = new Quota(limits.parkedCallsPerCaller, limits.toolsetRequests)

  constructor(private readonly mailbox: Mailbox) {}

  /** Gives the ticket with which this owner alone can take the call over, once. Gives none if too many wait. */
  park(owner: string, running: Running): string | undefined {
    const place = this.#quota.open(owner)
    if (!place.set(1)) return undefined
    const ticket = randomUUID()
    const timer = setTimeout(() => unpark() && running.stop(true), limits.inputSeconds * 1000).unref()
    const stopListening = this.mailbox.listen(
      `${ticket} ${owner}`,
      (to) => unpark() && void this.#handOver(owner, running, to),
    )
    const unpark = () => {
      clearTimeout(timer)
      stopListening()
      return place.set(0)
    }
    return ticket
  }

  /** Gives nothing if no replica has that call. */
  async takeOver(owner: string, ticket: string): Promise<Running | undefined> {
    const [address, inbox, ending] = [randomUUID(), new EventEmitter(), new AbortController()]
    const mails = on(inbox, 'mail', { signal: ending.signal })
    const stopListening = this.mailbox.listen(address, (text) => inbox.emit('mail', text))
    const stop = (cancel: boolean) => {
      if (cancel) this.mailbox.send(`${address} cancel`, '', owner)
      stopListening()
      ending.abort()
    }
    const next = () =>
      mails.next().then(
        ({ value }): string => value?.[0] ?? ended,
        () => ended,
      )
    async function* messages(): Messages {
      for (let text = await next(); text !== ended; text = await next()) yield messageOf(text)
    }
    const timer = setTimeout(stop, takeOverMs, true)
    this.mailbox.send(`${ticket} ${owner}`, address, owner)
    const first = await next()
    clearTimeout(timer)
    return first === taken ? { messages: messages(), stop } : undefined
  }

  async #handOver(owner: string, running: Running, to: string): Promise<void> {
    const stopListening = this.mailbox.listen(`${to} cancel`, () => running.stop(true))
    this.mailbox.send(to, taken)
    for await (const message of running.messages) this.mailbox.send(to, messageText(message), owner)
    this.mailbox.send(to, ended)
    stopListening()
    running.stop(false)
  }
}
