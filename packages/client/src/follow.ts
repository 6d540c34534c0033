import { createParser, type EventSourceMessage } from 'eventsource-parser'
import pRetry from 'p-retry'
import { ApiError, ConnectionError } from './api-error.ts'
import type { ApiRequest, CallOptions, RequestOptions } from './request.ts'
import { textOf } from './stream.ts'

export interface FollowOptions extends CallOptions {
  /** The `id` of the last event that was handled. */
  lastEventId?: string
  /** Told when the connection is lost. A `ready` event says that it is back. */
  onDisconnect?(): void
}

/** Three of the API's heartbeats. */
const silenceMs = 45_000
const pauseMs = 250

const isPassing = (error: unknown) =>
  error instanceof ConnectionError ||
  (error instanceof ApiError && (error.status >= 500 || error.status === 429))

/** Waits for the API, and cuts the connection if it says nothing for too long. */
async function unlessSilent<Result>(answer: Promise<Result>, connection: AbortController): Promise<Result> {
  const timer = setTimeout(() => connection.abort(new ConnectionError('the API has gone silent')), silenceMs)
  return answer.finally(() => clearTimeout(timer))
}

/**
 * The events of a stream, until `signal` ends it. It reconnects and resumes by itself, and throws only when the
 * API refuses, or when the first connection fails.
 */
export async function* follow<Message>(
  request: ApiRequest,
  path: string[],
  query: RequestOptions['query'],
  { signal, lastEventId, onDisconnect }: FollowOptions,
): AsyncGenerator<Message> {
  async function connect() {
    const connection = new AbortController()
    const either = AbortSignal.any([connection.signal, ...(signal ? [signal] : [])])
    const headers = { accept: 'text/event-stream', ...(lastEventId && { 'last-event-id': lastEventId }) }
    const answer = request<Response>('GET', path, { query, headers, signal: either, raw: true })
    return { connection, chunks: textOf(await unlessSilent(answer, connection), either) }
  }

  async function* read({ connection, chunks }: Awaited<ReturnType<typeof connect>>) {
    const arrived: EventSourceMessage[] = []
    const parser = createParser({ onEvent: (message) => arrived.push(message) })
    try {
      for (;;) {
        const { done, value } = await unlessSilent(chunks.next(), connection)
        if (done) return
        parser.feed(value)
        for (const { event, id, data } of arrived.splice(0)) {
          lastEventId = id ?? lastEventId
          yield { event, id, data: JSON.parse(data) } as Message
        }
      }
    } catch (error) {
      if (!isPassing(error)) throw error
    } finally {
      connection.abort()
    }
  }

  const retries = { retries: Infinity, minTimeout: pauseMs, maxTimeout: 5000, randomize: true, signal }
  try {
    yield* read(await connect())
    for (;;) {
      onDisconnect?.()
      await new Promise((resolve) => setTimeout(resolve, pauseMs))
      yield* read(await pRetry(connect, { ...retries, shouldRetry: ({ error }) => isPassing(error) }))
    }
  } catch (error) {
    if (!signal?.aborted) throw error
  }
}
