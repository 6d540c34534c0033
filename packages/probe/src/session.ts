import { once } from 'node:events'
import {
  Client,
  type FetchLike,
  isJSONRPCRequest,
  ProtocolError,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
} from '@modelcontextprotocol/client'
import type { Upstream } from '@toolplane/model'
import { attempt } from 'es-toolkit'
import pTimeout from 'p-timeout'
import { endSession, patience, sessionHeader } from './end-session.ts'
import { type Failure, isRedirect, ProbeRefusal } from './failure.ts'
import type { Link } from './link.ts'

export interface Outcome<Result> {
  result?: Result
  failure?: Failure
}

type Work<Result> = (client: Client) => Promise<Result>

// An SSE server names its endpoint at once. A streamable one may hold a GET open and say nothing.
const endpointWaitMs = 2000

export const noEndpoint = new ProbeRefusal('UpstreamNotMcp', "the upstream's event stream names no endpoint")

/** However it ends, it leaves no session and no stream open. It does not throw. */
async function inSession<Result>(
  link: Link,
  { url, transport }: Upstream,
  mode: 'legacy' | 'auto',
  work: Work<Result>,
): Promise<Outcome<Result>> {
  const sse = transport === 'sse'
  // The default logger prints what upstreams say to the console.
  const client = new Client({ name: 'toolplane', version: '1' }, { logger: {}, versionNegotiation: { mode } })
  const ending = new AbortController()
  const signal = AbortSignal.any([link.signal, ending.signal])
  const seen: Partial<Failure> = {}
  let session: string | null = null
  let last: unknown
  let done = false
  let opening: Promise<unknown> | undefined
  let silence: NodeJS.Timeout | undefined

  async function exchange(input: string | URL, init?: RequestInit): Promise<Response> {
    const response = await link.fetch(input, init).catch((error) => {
      seen.error = error
      throw error
    })
    const { status, headers } = response
    // Some servers open one even for a request that they refuse.
    session ??= headers.get(sessionHeader)
    const post = init?.method === 'POST'
    if (post || seen.status === undefined) seen.status = status
    if (isRedirect(status)) {
      if (String(input) === url) seen.location = headers.get('location') ?? undefined
      throw new Error('the upstream redirects')
    }
    if (!post && response.ok) silence = setTimeout(() => ending.abort(noEndpoint), endpointWaitMs)
    return response
  }

  const fetch: FetchLike = async (input, init) => {
    signal.throwIfAborted()
    clearTimeout(silence)
    // A list needs no stream of its own.
    if (!sse && init?.method === 'GET') return new Response(null, { status: 405 })
    const message = JSON.parse(String(init?.body ?? null))
    if (message?.method) last = message
    const answer = exchange(input, init)
    if (!seen.connected) opening = answer.catch(() => {})
    return answer
  }

  async function leave(): Promise<void> {
    // A handshake that is cut short would leave the session unnamed, or not ready for a ping.
    if (!sse) await Promise.race([opening, once(patience(), 'abort')])
    clearTimeout(silence)
    const version = client.getNegotiatedProtocolVersion()
    await client.close().catch(() => {})
    const pending = done && isJSONRPCRequest(last) ? undefined : last
    if (session) await endSession(link, { url, id: session, version, pending })
  }

  async function run(): Promise<Result> {
    const Transport = sse ? SSEClientTransport : StreamableHTTPClientTransport
    await client.connect(new Transport(new URL(url), { fetch }))
    seen.connected = true
    const result = await work(client)
    done = !signal.aborted
    return result
  }

  try {
    return { result: await pTimeout(run(), { milliseconds: Infinity, signal }) }
  } catch (error) {
    return { failure: { ...seen, error: error instanceof ProbeRefusal ? error : (seen.error ?? error) } }
  } finally {
    ending.abort()
    await leave()
  }
}

// Unsupported version, no such method, missing headers, and missing metadata.
const refusalsOfInitialize: unknown[] = [-32022, -32601, -32020, -32602]

function refusesInitialize({ error, connected }: Failure): boolean {
  const [, answer] = attempt(() => error instanceof SdkHttpError && JSON.parse(String(error.data.text)))
  return (
    !connected &&
    refusalsOfInitialize.includes(error instanceof ProtocolError ? error.code : answer?.error?.code)
  )
}

/** Starts with `initialize`, since `server/discover` stops some older servers for everyone. */
export async function visit<Result>(
  link: Link,
  upstream: Upstream,
  work: Work<Result>,
): Promise<Outcome<Result>> {
  const outcome = await inSession(link, upstream, 'legacy', work)
  const modern = upstream.transport === 'http' && outcome.failure && refusesInitialize(outcome.failure)
  return modern ? inSession(link, upstream, 'auto', work) : outcome
}
