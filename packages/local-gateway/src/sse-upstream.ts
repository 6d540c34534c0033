import { EventEmitter, on, once } from 'node:events'
import { readEvents } from '@toolplane/gateway-protocol'
import { attempt } from 'es-toolkit'
import { readServerMessage } from './server-message.ts'
import { type Call, type Dial, decoded, isMessage, type Upstream } from './upstream.ts'

const unprompted = 'unprompted'
const answerTo = (id: unknown): string => `answer ${JSON.stringify(id)}`

/** Only the path counts, so that an upstream cannot send a caller's token elsewhere. */
function pathToPost(endpoint: string, streamPath: string): string {
  // agentgateway takes a relative path to start at the root.
  const base = `http://upstream${endpoint.startsWith('?') ? streamPath : '/'}`
  const { pathname, search } = new URL(endpoint, base)
  return pathname + search
}

/**
 * An upstream that speaks the older transport: one long GET brings every answer, and names where to POST.
 * The session is over once that stream has ended, or a POST has failed.
 */
export function sseUpstream(dial: Dial, streamPath: string): Upstream {
  const closing = new AbortController()
  const close = () => closing.abort(new Error('the upstream closed the session'))
  const arrivals = new EventEmitter().setMaxListeners(0)
  let endpoint: Promise<string> | undefined

  async function follow({ headers, query, bearer }: Call): Promise<void> {
    const stream = await dial({
      method: 'GET',
      query,
      bearer,
      headers: { ...headers, accept: 'text/event-stream' },
      signal: closing.signal,
    })
    for await (const event of readEvents(decoded(stream))) {
      if (event.event === 'endpoint') arrivals.emit('endpoint', pathToPost(event.data, streamPath))
      else if (isMessage(event)) {
        const [, message] = attempt(() => readServerMessage(event.data))
        if (message) arrivals.emit(message.isAnswer ? answerTo(message.id) : unprompted, message)
      }
    }
    throw new Error('the stream ended')
  }

  function connect(call: Call): Promise<string> {
    closing.signal.throwIfAborted()
    endpoint ??= Promise.race([
      once(arrivals, 'endpoint').then(([path]) => path),
      once(call.signal, 'abort').then(() => Promise.reject(call.signal.reason)),
      follow(call).finally(close),
    ])
    return endpoint
  }

  /** Fires when the request or the session ends. */
  function endOf(call: Call): AbortSignal {
    const ending = new AbortController()
    for (const signal of [closing.signal, call.signal]) {
      signal.throwIfAborted()
      signal.addEventListener('abort', () => ending.abort(), { signal: ending.signal })
    }
    return ending.signal
  }

  EventEmitter.setMaxListeners(0, closing.signal)
  return {
    async send({ id, json }, call) {
      const path = await connect(call)
      const answered = id === undefined ? undefined : once(arrivals, answerTo(id), { signal: endOf(call) })
      const headers = { ...call.headers, 'content-type': 'application/json' }
      const posted = dial({ ...call, signal: closing.signal, headers, method: 'POST', path, body: json })
        .then(({ body }) => body.dump())
        .catch(close)
      const [answer] = await Promise.all([answered, posted]).catch(() =>
        Promise.reject(closing.signal.reason ?? call.signal.reason),
      )
      return answer
    },
    async listen(call) {
      await connect(call)
      const events = on(arrivals, unprompted, { signal: endOf(call) })
      return (async function* () {
        for await (const [message] of events) yield message
      })()
    },
    async end() {},
    close,
  }
}
