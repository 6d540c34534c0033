import type { ServerResponse } from 'node:http'
import { frameMessage } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { type Message, messageText } from '../protocol/messages.ts'

/** Why a request ended before its answer: the client said so, or its connection closed. */
export type Ending = 'cancelled' | 'left'

/** The answer to one HTTP request: plain JSON, unless something has to be sent before it. */
export class Reply {
  readonly response: ServerResponse
  /** Of the request that it answers, once that has been read. */
  id?: string
  /** It is a client's own stream, which no answer ends. */
  isStream = false
  ending?: Ending
  #onEnding?: (ending: Ending) => void

  constructor(response: ServerResponse) {
    this.response = response
    response.setMaxListeners(0).once('close', () => response.writableEnded || this.abandon('left'))
  }

  get isOpen(): boolean {
    return !this.response.writableEnded && !this.response.destroyed
  }

  whenClosed(act: () => void): void {
    if (this.response.closed) act()
    else this.response.once('close', act)
  }

  /** Takes the place of the listener before it. */
  onEnding(listener?: (ending: Ending) => void): void {
    this.#onEnding = listener
    if (this.ending) listener?.(this.ending)
  }

  abandon(ending: Ending): void {
    if (this.ending) return
    this.ending = ending
    this.#onEnding?.(ending)
    this.end()
  }

  startStream(): void {
    if (this.response.headersSent) return
    const headers = {
      'content-type': 'text/event-stream',
      'cache-control': 'no-cache',
      'x-accel-buffering': 'no',
    }
    this.response.writeHead(200, headers).flushHeaders()
  }

  /** Resolves once the client has taken it, so a slow client slows the sender down. */
  send(message: Message): Promise<unknown> {
    return new Promise((written) => this.#write(frameMessage(messageText(message)), written))
  }

  /** For what cannot wait. A client that falls far behind loses its stream, and opens another. */
  push(message: Message): void {
    if (this.response.writableLength > limits.streamBacklogBytes) this.response.destroy()
    else this.#write(frameMessage(messageText(message)))
  }

  /** Proxies end a connection that stays silent. */
  keepAlive(): void {
    this.#write(': keep-alive\n\n')
  }

  answer(message: Message, status = 200): void {
    this.answerWith([messageText(message)], status)
  }

  /** The parts make up one message on one line. Bytes are sent as they are, without a copy. */
  answerWith(parts: (string | Buffer)[], status = 200): void {
    const { response } = this
    if (!this.isOpen) return
    if (response.headersSent) return void response.end(frameMessage(parts.join('')))
    const length = parts.reduce((sum, part) => sum + Buffer.byteLength(part), 0)
    response.writeHead(status, { 'content-type': 'application/json', 'content-length': length }).cork()
    for (const part of parts) response.write(part)
    response.end()
  }

  acknowledge(status: number): void {
    if (this.isOpen) this.response.writeHead(status, { 'content-length': 0 }).end()
  }

  /** With no answer. */
  end(): void {
    if (!this.isOpen) return
    this.startStream()
    this.response.end()
  }

  #write(text: string, written?: (error?: unknown) => void): void {
    if (!this.isOpen) return void written?.()
    this.startStream()
    this.response.write(text, written)
  }
}
