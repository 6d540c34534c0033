import { ApiError, ConnectionError, problemOf } from './api-error.ts'
import { unredirected } from './unredirected.ts'
import { type WriteOnceOptions, writeOnce } from './write-once.ts'

export interface ClientOptions {
  /** The API's root. */
  url: string
  /** A function is asked before each request, so it can renew the token. */
  token: string | (() => string | Promise<string>)
  fetch?: typeof fetch
}

export interface CallOptions {
  signal?: AbortSignal
}

export interface RequestOptions extends CallOptions {
  query?: Record<string, string | number | boolean | string[] | undefined>
  headers?: Record<string, string>
  /** A string or a Blob goes as it is, under the caller's content type. Anything else goes as JSON. */
  body?: unknown
  /** The answer is the `Response` itself, with its body unread. */
  raw?: boolean
  /** It makes a revision. */
  write?: WriteOnceOptions
}

/** The options of a write. All but its own go in the query. */
export function asWrite<Options extends WriteOnceOptions & { dryRun?: boolean }>(options: Options) {
  const { signal, idempotencyKey, findOutSeconds, onLostAnswer, ...query } = options
  const write = options.dryRun ? undefined : { signal, idempotencyKey, findOutSeconds, onLostAnswer }
  return { query, signal, write } as RequestOptions
}

/** Sends one request to `/v1/` and the given path segments, and gives its JSON answer. */
export type ApiRequest = <Answer>(
  method: string,
  path: (string | number)[],
  options?: RequestOptions,
) => Promise<Answer>

/** A URL has no way to escape these three, and they would address another resource. */
function encodeSegment(segment: string | number): string {
  if (/^\.{0,2}$/.test(String(segment))) throw new TypeError(`"${segment}" is not a name`)
  return encodeURIComponent(segment)
}

export function createRequest({ url, token, fetch: send = fetch }: ClientOptions): ApiRequest {
  const root = new URL(url.endsWith('/') ? url : `${url}/`)
  async function attempt<Answer>(...[method, path, options = {}]: Parameters<ApiRequest>) {
    const { query = {}, headers, body, signal } = options
    const target = new URL(`v1/${path.map(encodeSegment).join('/')}`, root)
    for (const [name, value] of Object.entries(query)) {
      for (const one of [value ?? []].flat()) target.searchParams.append(name, String(one))
    }
    const bearer = (typeof token === 'string' ? token : await token()).trim()
    // The error that fetch has for a bad header quotes it.
    if (!/^[\x21-\x7e]*$/.test(bearer))
      throw new TypeError('the token holds a space or an unprintable character')
    const isJson = body !== undefined && typeof body !== 'string' && !(body instanceof Blob)
    function unreachable(error: Error): never {
      if (signal?.aborted) throw error
      const cause = (error.cause instanceof Error && error.cause.message) || error.message
      throw new ConnectionError(`cannot reach the API at ${root.origin}: ${cause}`, { cause: error })
    }
    // Following a redirect would turn a write into a read that looks like success.
    const response = await unredirected(send)(target, {
      method,
      headers: {
        authorization: `Bearer ${bearer}`,
        ...(isJson && { 'content-type': 'application/json' }),
        ...headers,
      },
      body: isJson ? JSON.stringify(body) : body,
      signal,
    }).catch(unreachable)
    if (!response.ok) throw new ApiError(await problemOf(response))
    return (options.raw ? response : JSON.parse(await response.text().catch(unreachable))) as Answer
  }
  return (method, path, { write, ...options } = {}) => {
    const keyed = (key: string) => ({ ...options, headers: { ...options.headers, 'idempotency-key': key } })
    return write
      ? writeOnce((key) => attempt(method, path, keyed(key)), write)
      : attempt(method, path, options)
  }
}
