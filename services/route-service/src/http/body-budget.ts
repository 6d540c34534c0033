import { Transform } from 'node:stream'
import { limits } from '@toolplane/model'
import type { FastifyRequest } from 'fastify'
import type { Api } from './api.ts'
import { jsonLines } from './json-lines-body.ts'
import { ApiProblem } from './problems.ts'

const busy = (detail: string) => new ApiProblem(429, 'too-many-requests', detail).retryAfter(1)

/** Bounds the large bodies that are being received or worked on, so that many at once cannot exhaust the heap. */
export function budgetBodies(api: Api): void {
  const held = new Map<FastifyRequest, number>()
  const answered = new WeakSet<FastifyRequest>()

  function hold(request: FastifyRequest, size: number): ApiProblem | undefined {
    // JSON Lines may be longer than any other body, and then count as the longest.
    const isLines = request.headers['content-type']?.toLowerCase().startsWith(jsonLines)
    const bytes = isLines ? Math.min(size, limits.requestBytes) : size
    // The parser refuses a body over its own limit, and says that trying again is of no use.
    if (bytes <= limits.smallBodyBytes || bytes > limits.requestBytes) return undefined
    let [all, own] = [bytes, bytes]
    for (const [other, size] of held) {
      if (other === request) continue
      all += size
      if (other.principal.actor === request.principal.actor) own += size
    }
    if (own > limits.bodyBytesInProgressPerCaller)
      return busy(
        `one caller's requests in progress hold at most ${limits.bodyBytesInProgressPerCaller} bytes`,
      )
    if (all > limits.bodyBytesInProgress)
      return busy(`the requests in progress hold at most ${limits.bodyBytesInProgress} bytes`)
    held.set(request, bytes)
    return undefined
  }

  api.addHook('preParsing', async (request, _, payload) => {
    // Its body will never end or fail, so nothing would give the bytes back.
    if (request.raw.destroyed) throw new ApiProblem(400, 'invalid-request', 'the connection has closed')
    const refusal = hold(request, Number(request.headers['content-length'] ?? 0))
    if (refusal) throw refusal
    if (!request.headers['transfer-encoding']) return payload
    let received = 0
    const counted = new Transform({
      transform(chunk: Buffer, _, done) {
        received += chunk.length
        done(answered.has(request) ? null : hold(request, received), chunk)
      },
    })
    // The parser stops listening when it gives up, and an endpoint that takes no body never starts.
    counted.on('error', () => {})
    return payload.on('error', (error) => counted.destroy(error)).pipe(counted)
  })
  // Not when the connection closes: the work goes on after a client has left.
  api.addHook('onSend', async (request) => {
    answered.add(request)
    held.delete(request)
  })
}
