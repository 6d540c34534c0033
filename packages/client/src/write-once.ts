import pRetry from 'p-retry'
import { ApiError, ConnectionError } from './api-error.ts'

export interface WriteOnceOptions {
  signal?: AbortSignal
  /** The API stores one write for each key. Default: a random one. */
  idempotencyKey?: string
  /** How long to go on asking after an answer is lost. Default: 10. */
  findOutSeconds?: number
  onLostAnswer?(): void
}

export const randomKey = (): string =>
  // A page that is served over plain HTTP has no `randomUUID`.
  Array.from(crypto.getRandomValues(new Uint32Array(4)), (part) => part.toString(36)).join('-')

const brokeOff = /^(ECONNRESET|EPIPE|ETIMEDOUT|UND_ERR_(SOCKET|HEADERS_TIMEOUT|BODY_TIMEOUT))$/

/** Node says why a request failed, and most failures come before it is sent. A browser does not say. */
function isLost(error: unknown): boolean {
  if (error instanceof ApiError) return error.status >= 500 && error.problem.type === 'about:blank'
  if (!(error instanceof ConnectionError)) return false
  const { cause } = error.cause as { cause?: { code?: string } }
  return !cause || brokeOff.test(cause.code ?? '')
}

const isPassing = (error: unknown): boolean =>
  error instanceof ApiError
    ? [408, 429, 502, 503, 504].includes(error.status) && error.problem.revision === undefined
    : error instanceof ConnectionError

/** The API refuses a sender before it looks for their key, so that says nothing of an earlier attempt. */
const settles = (error: unknown): boolean =>
  error instanceof ApiError && !isPassing(error) && ![401, 403, 500].includes(error.status)

/** Sends a write, and after a lost answer sends it again under the same key, until the API says what became of it. */
export async function writeOnce<Answer>(
  send: (key: string) => Promise<Answer>,
  { idempotencyKey = randomKey(), findOutSeconds = 10, onLostAnswer, signal }: WriteOnceOptions,
): Promise<Answer> {
  try {
    return await send(idempotencyKey)
  } catch (error) {
    if (!isLost(error) || findOutSeconds === 0) throw error
  }
  onLostAnswer?.()
  return pRetry(() => send(idempotencyKey), {
    retries: Infinity,
    maxRetryTime: findOutSeconds * 1000,
    minTimeout: 250,
    maxTimeout: 3000,
    signal,
    shouldRetry: ({ error }) => isPassing(error),
  }).catch((cause: Error) => {
    if (signal?.aborted || settles(cause)) throw cause
    const message = `the answer was lost, so the change may or may not be stored; history will show which. Asking again failed: ${cause.message}`
    throw new ConnectionError(message, { cause })
  })
}
