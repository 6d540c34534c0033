import { createHash } from 'node:crypto'
import { writeHeaders } from '@toolplane/api'
import { omit } from 'es-toolkit'
import type { FastifyRequest } from 'fastify'
import { z } from 'zod'
import type { Api } from './api.ts'

/** How long the sender waits has no bearing on what is stored. */
function digestOf({ method, routeOptions, params, query, body }: FastifyRequest): string {
  const asked = omit(query as Record<string, unknown>, ['wait', 'timeout'])
  const hash = createHash('sha256').update(JSON.stringify([method, routeOptions.url, params, asked]))
  // One by one, since the longest apply would not fit in a string.
  for (const part of Array.isArray(body) ? body : [body])
    hash.update(Buffer.isBuffer(part) ? part : JSON.stringify(part ?? null))
  return hash.digest('base64url')
}

/** An endpoint that can wait for its revision is a write, and each write takes an Idempotency-Key. */
export function acceptIdempotencyKeys(api: Api): void {
  api.addHook('onRoute', (route) => {
    const query = route.schema?.querystring
    if (query instanceof z.ZodObject && 'wait' in query.shape)
      route.schema = { ...route.schema, headers: writeHeaders }
  })
  api.addHook('preHandler', async (request) => {
    const { headers, principal, routeOptions } = request
    const key = headers['idempotency-key']
    if (typeof key === 'string' && routeOptions.schema?.headers === writeHeaders)
      principal.writeKey = { actor: principal.actor, key, digest: digestOf(request) }
  })
}
