import { randomBytes } from 'node:crypto'
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  LOG_LEVEL_META_KEY,
  PROTOCOL_VERSION_META_KEY,
} from '@modelcontextprotocol/server'
import { modernVersion, readEvents, sessionHeader } from '@toolplane/gateway-protocol'
import { limits, serverPath } from '@toolplane/model'
import { omit } from 'es-toolkit'
import getStream from 'get-stream'
import type { Dispatcher } from 'undici'
import type { Client } from '../protocol/client.ts'
import { type Fields, fieldsOf, json, objectText } from '../protocol/json-text.ts'
import { type Message, messageOf, messageText } from '../protocol/messages.ts'
import { routingHeaders } from '../protocol/routing-headers.ts'
import type { Quota } from '../quota.ts'
import { Failure, failureOf, MemberError, noAnswer } from './failure.ts'

/** How a route is spoken to. */
export interface Link {
  version?: string
  session?: string
}

export const modernLink: Link = { version: modernVersion }

export type Messages = AsyncGenerator<Message, void>

type Headers = Record<string, string | undefined>

export interface OnBehalfOf {
  owner: string
  /** Tells apart all who may be shown different things. */
  viewer: string
  /** Of the token. */
  expiresAt: number
  gateway: Dispatcher
  /** What is held in memory for it counts against this. */
  bytes: Quota
  /** All that a route gets of the client's headers. */
  headers: Headers
}

interface Sending {
  id?: string
  signal?: AbortSignal
  headers?: Headers
}

const envelopeKeys = [
  PROTOCOL_VERSION_META_KEY,
  CLIENT_INFO_META_KEY,
  CLIENT_CAPABILITIES_META_KEY,
  LOG_LEVEL_META_KEY,
]

/** A stream that stays open after its answer is cut off this much later. One that ends leaves its connection for reuse. */
const lingerMs = 1000

const replica = randomBytes(6).toString('base64url')
let requests = 0

/** Replicas share sessions, and clients without sessions do too, so no client's own id will do. */
export const newRequestId = (): string => `"${replica}-${++requests}"`

const briefly = () => AbortSignal.timeout(limits.memberSetUpSeconds * 1000)

/**
 * One route, as one client reaches it through the gateway.
 *
 * The SDK's Server and Client, joined up, take 1.0 ms of CPU for a call where plain HTTP takes 0.14 ms. They also keep
 * each session in one process, where these must move between replicas.
 */
export class Member {
  constructor(
    readonly serverId: string,
    readonly client: Client,
    readonly caller: OnBehalfOf,
  ) {}

  /** Gives what the route sends, up to its answer. Throws a Failure if the request is not taken. */
  async request(
    link: Link,
    method: string,
    params: Fields,
    { id = newRequestId(), signal, headers }: Sending = {},
  ): Promise<{ session?: string; messages: Messages }> {
    const modern = link.version === modernVersion
    const body = messageText({
      id,
      method,
      params: objectText({ ...params, _meta: this.#meta(modern, params) }),
    })
    const own = modern ? { ...headers, ...routingHeaders(method, params) } : undefined
    const answer = await this.#send('POST', link, body, signal, own)
    return { session: answer.headers[sessionHeader]?.toString(), messages: this.#read(link, answer, id) }
  }

  /** For a request of the Toolset's own, whose result alone matters. */
  async ask(link: Link, method: string, params: Fields = {}, signal = briefly()) {
    const { session, messages } = await this.request(link, method, params, { signal })
    for await (const { method, result, error } of messages) {
      if (method !== undefined) continue
      if (error !== undefined) throw new MemberError(error)
      return { session, result: fieldsOf(result) }
    }
    throw noAnswer(this.serverId)
  }

  /** A notification or a reply. Says whether it was taken. */
  tell(link: Link, message: Message): Promise<boolean> {
    return this.#try('POST', link, messageText(message))
  }

  async close(link: Link): Promise<void> {
    if (link.session) await this.#try('DELETE', link)
  }

  /** The session's own stream. */
  async listen(link: Link, signal: AbortSignal): Promise<Messages> {
    return this.#read(link, await this.#send('GET', link, undefined, signal))
  }

  #meta(modern: boolean, { _meta }: Fields): string | undefined {
    if (!modern) return _meta && objectText(omit(fieldsOf(_meta), envelopeKeys))
    const { info, capabilities, logLevel } = this.client
    // A client with sessions could do nothing with a task.
    const extensions =
      capabilities.extensions && omit(capabilities.extensions, ['io.modelcontextprotocol/tasks'])
    const level = this.client.modern ? logLevel : (logLevel ?? 'info')
    return objectText({
      ...fieldsOf(_meta),
      [PROTOCOL_VERSION_META_KEY]: json(modernVersion),
      [CLIENT_INFO_META_KEY]: json(info),
      [CLIENT_CAPABILITIES_META_KEY]: json(
        this.client.modern ? capabilities : { ...capabilities, extensions },
      ),
      [LOG_LEVEL_META_KEY]: level && json(level),
    })
  }

  async #try(method: 'POST' | 'DELETE', link: Link, body?: string): Promise<boolean> {
    try {
      await (await this.#send(method, link, body, briefly())).body.dump()
      return true
    } catch {
      return false
    }
  }

  async #send(method: string, link: Link, body?: string, signal?: AbortSignal, own?: Headers) {
    const { serverId } = this
    const headers = {
      ...this.caller.headers,
      ...own,
      accept: 'application/json, text/event-stream',
      'content-type': body && 'application/json',
      'mcp-protocol-version': link.version,
      [sessionHeader]: link.session,
    }
    try {
      const answer = await this.caller.gateway.request({
        method,
        path: serverPath(serverId),
        headers,
        body,
        signal,
      })
      // The proxy frames each upstream's answer as events, so JSON is a refusal, whatever its status.
      const isJson = String(answer.headers['content-type']).startsWith('application/json')
      if (answer.statusCode < 300 && !(isJson && answer.statusCode === 200)) return answer
      const text = await getStream(answer.body, { maxBuffer: limits.smallBodyBytes }).catch(() => '')
      throw failureOf(serverId, answer.statusCode, text)
    } catch (error) {
      throw error instanceof Failure ? error : noAnswer(serverId)
    }
  }

  /** Answers pings by itself. It ends without an error where the stream breaks. */
  async *#read(link: Link, { body }: Dispatcher.ResponseData, awaited?: string): Messages {
    let answered = false
    let pong: Promise<unknown> | undefined
    const held = this.caller.bytes.open(this.caller.owner)
    body.on('error', () => {})
    try {
      for await (const { data } of readEvents(body.iterator({ destroyOnReturn: false }), held.set)) {
        if (!data) continue
        const message = messageOf(data)
        const { id, method } = message
        answered = method === undefined && id === awaited
        if (method === 'ping' && id !== undefined) {
          // In turn, or a server could have it open any number of connections.
          await pong
          pong = this.tell(link, { id, result: '{}' })
        } else if (answered || method !== undefined) yield message
        if (answered) return
      }
    } catch {
      // The reader finds that no answer came.
    } finally {
      held.set(0)
      if (!answered) body.destroy()
      else if (!body.resume().closed) {
        const timer = setTimeout(() => body.destroy(), lingerMs)
        body.once('close', () => clearTimeout(timer))
      }
    }
  }
}
