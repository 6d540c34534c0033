import { limits } from '@toolplane/model'
import type { FastifyRequest } from 'fastify'
import type { Api } from './api.ts'
import { takesManifests } from './manifest-body.ts'
import { ApiProblem } from './problems.ts'

const [quote, backslash, comma, bracket, brace, colon] = Buffer.from('"\\,[{:')

/** Each value in a list or mapping follows a comma or an opening bracket, and a colon follows each key. */
export function countParts(json: Buffer): { values: number; keys: number } {
  let values = 0
  let keys = 0
  let inString = false
  for (let at = 0; at < json.length; at++) {
    const byte = json[at]
    if (byte === quote) inString = !inString
    else if (byte === backslash) at++
    else if (!inString && (byte === comma || byte === bracket || byte === brace)) values++
    else if (!inString && byte === colon) keys++
  }
  return { values, keys }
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
    // Many clients name this type on every POST. An endpoint that needs a body says so itself.
    if (body.length === 0 && !takesManifests(request)) return done(null, undefined)
    const most = mostValues(request)
    const refuse = (limit: string) =>
      done(new ApiProblem(413, 'too-large', `this request takes at most ${limit}`))
    if (body.length > most) {
      const { values, keys } = countParts(body)
      if (values > most) return refuse(`${most} values`)
      if (keys > limits.keysPerApply) return refuse(`${limits.keysPerApply} keys`)
    }
    return parse(request, body.toString(), done)
  })
}
