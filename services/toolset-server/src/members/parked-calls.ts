// An older server asks for input in the middle of a call, while a modern client expects that call to end with the
// question and be sent again with the answer. So the call waits here, and the replica that gets the answer takes it over.
import { randomUUID } from 'node:crypto'
import { EventEmitter, on } from 'node:events'
import { limits } from '@toolplane/model'
import type { Mailbox } from '../mailbox.ts'
import { messageOf, messageText, RpcError } from '../protocol/messages.ts'
import { Quota } from '../quota.ts'
import { Failure } from './failure.ts'
import type { Messages } from './member.ts'

/** A request that a route is working on. */
export interface Running {
  messages: Messages
  /** Of the request, which it keeps in memory. */
  size: number
  /** Lets go of it. With `cancel`, the server is told. */
  stop(cancel: boolean): void
}

const takeOverMs = 2000
const heartbeatsPerWait = 4
const [taken, ended] = ['taken', 'ended']

export class ParkedCalls {
  readonly #places = new Quota(limits.parkedCallsPerCaller, limits.parkedCalls)
  /** Each gives its call up to a request on this replica. */
  readonly #here = new Map<string, () => Running>()

  constructor(
    private readonly mailbox: Mailbox,
    private readonly bytes: Quota,
  ) {}

  /** Gives the ticket with which this owner alone can take the call over, once. Without room, it cancels the call and throws. */
  park(owner: string, running: Running, questionSize: number): string {
    const [place, held] = [this.#places.open(owner), this.bytes.open(owner)]
    const release = () => [place, held].map((holding) => holding.set(0))
    const refusal = !place.set(1)
      ? RpcError.overLimit('calls that wait for input', this.#places)
      : !held.set(running.size + questionSize) && RpcError.overLimit('bytes', this.bytes)
    if (refusal) {
      release()
      running.stop(true)
      throw new Failure(`The server asked for input, but the call had to be cancelled. ${refusal.message}`)
    }
    const ticket = randomUUID()
    const address = `${ticket} ${owner}`
    const unpark = () => {
      clearTimeout(timer)
      stopListening()
      this.#here.delete(address)
      return running
    }
    const take = () => {
      release()
      return unpark()
    }
    const timer = setTimeout(() => take().stop(true), limits.inputSeconds * 1000).unref()
    // The call goes on from here, so it keeps its place.
    const stopListening = this.mailbox.listen(
      address,
      (to) => void this.#handOver(owner, unpark(), to).finally(release),
    )
    this.#here.set(address, take)
    return ticket
  }

  /** Gives nothing if no replica has that call. */
  async takeOver(owner: string, ticket: string): Promise<Running | undefined> {
    const parkedAt = `${ticket} ${owner}`
    return this.#here.get(parkedAt)?.() ?? this.#fromAnotherReplica(owner, parkedAt)
  }

  async #fromAnotherReplica(owner: string, parkedAt: string): Promise<Running | undefined> {
    const [address, inbox, ending] = [randomUUID(), new EventEmitter(), new AbortController()]
    const mails = on(inbox, 'mail', { signal: ending.signal })
    // No one reads while the call is parked again, and its server may go on sending.
    const held = this.bytes.open(owner)
    let unread = 0
    const hold = (more: number) => {
      unread = Math.max(unread + more, 0)
      return held.set(unread)
    }
    const stopListening = this.mailbox.listen(address, (text) =>
      hold(text.length) ? inbox.emit('mail', text) : close(true),
    )
    const heartbeat = setInterval(
      () => this.mailbox.send(`${address} alive`, ''),
      (limits.inputSeconds * 1000) / heartbeatsPerWait,
    ).unref()
    const close = (cancel: boolean) => {
      clearInterval(heartbeat)
      if (cancel) this.mailbox.send(`${address} cancel`, '', owner)
      stopListening()
      ending.abort()
    }
    const stop = (cancel: boolean) => {
      close(cancel)
      hold(-unread)
    }
    const next = async () => {
      const text: string = (await mails.next().catch(() => undefined))?.value?.[0] ?? ended
      hold(-text.length)
      return text
    }
    async function* messages(): Messages {
      for (let text = await next(); text !== ended; text = await next()) yield messageOf(text)
    }
    const timer = setTimeout(stop, takeOverMs, true)
    this.mailbox.send(parkedAt, address, owner)
    const first = await next()
    clearTimeout(timer)
    if (first === taken) return { messages: messages(), stop, size: 0 }
    stop(false)
    return undefined
  }

  async #handOver(owner: string, running: Running, to: string): Promise<void> {
    const cancel = () => running.stop(true)
    // The other replica may die, or its cancellation be lost. The server's silence would not tell: it may be at work.
    const silence = setTimeout(cancel, limits.inputSeconds * 1000).unref()
    const listening = [
      this.mailbox.listen(`${to} cancel`, cancel),
      this.mailbox.listen(`${to} alive`, () => silence.refresh()),
    ]
    this.mailbox.send(to, taken)
    for await (const message of running.messages) this.mailbox.send(to, messageText(message), owner)
    this.mailbox.send(to, ended)
    clearTimeout(silence)
    for (const stopListening of listening) stopListening()
    running.stop(false)
  }
}
