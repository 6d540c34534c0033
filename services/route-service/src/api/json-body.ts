import { limits } from '@toolplane/model'
import type { FastifyRequest } from 'fastify'
import type { Api } from './api.ts'
import { takesManifests } from './manifest-body.ts'
import { ApiProblem } from './problems.ts'

const [quote, backslash, comma, bracket, brace] = Buffer.from('"\\,[{')

/** Each value in a list or mapping follows a comma or an opening bracket. */
function countValues(json: Buffer): number {
  let values = 0
  let inString = false
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]
    if (byte === quote) inString = !inString
    else if (byte === backslash) at++
    else if (!inString && (byte === comma || byte === bracket || byte === brace)) values++
  }
  return values
}

function mostValues(request: FastifyRequest): number {
  // The operator's batch holds every tenant's objects, so one of them must not be able to have it refused.
  if (request.principal.manager === 'kubernetes') return Infinity
  return takesManifests(request) ? limits.valuesPerApply : limits.valuesPerObject
}

/** Counts before it parses: `[{},{},…]` takes twenty times its size, and nothing can interrupt `JSON.parse`. */
export function acceptJson(api: Api): void {
  const parse = api.getDefaultJsonParser('error', 'error')
  api.addContentTypeParser('application/json', { parseAs: 'buffer' }, (request, body: Buffer, done) => {
    const most = mostValues(request)
    if (body.length > most && countValues(body) > most)
      return done(new ApiProblem(413, 'too-large', `this request takes at most ${most} values`))
    return parse(request, body.toString(), done)
  })
}
