import { createPublicKey, type JsonWebKey } from 'node:crypto'
import { boundedFetch } from '@toolplane/service-kit'
import { z } from 'zod'

const timeoutMs = 5000
const leastRsaBits = 2048

const common = { kid: z.string().min(1), use: z.literal('sig').optional() }
const text = z.string()

// One key of any other kind makes the proxy refuse its whole config. Private parts are not in here, so they go.
const signingKey = z.union([
  z.object({
    ...common,
    kty: z.literal('RSA'),
    n: text,
    e: text,
    alg: text.regex(/^[RP]S(256|384|512)$/).optional(),
  }),
  z.object({
    ...common,
    kty: z.literal('EC'),
    crv: z.enum(['P-256', 'P-384']),
    x: text,
    y: text,
    alg: z.enum(['ES256', 'ES384']).optional(),
  }),
  z.object({
    ...common,
    kty: z.literal('OKP'),
    crv: z.literal('Ed25519'),
    x: text,
    alg: z
      .enum(['EdDSA', 'Ed25519'])
      .transform(() => 'EdDSA')
      .optional(),
  }),
])

function usable(candidate: unknown): (JsonWebKey & { kid: string })[] {
  try {
    const jwk = signingKey.parse(candidate)
    const key = createPublicKey({ key: jwk, format: 'jwk' })
    if ((key.asymmetricKeyDetails?.modulusLength ?? leastRsaBits) < leastRsaBits) return []
    // Exported again, because the proxy reads only canonical base64url.
    return [{ kid: jwk.kid.toWellFormed(), alg: jwk.alg, ...key.export({ format: 'jwk' }) }]
  } catch {
    return []
  }
}

/** The keys of a JWKS that the proxy can load, in a fixed order so that a shuffled answer causes no reload. */
export async function fetchKeys(
  url: string,
  signal: AbortSignal,
  get?: typeof fetch,
): Promise<(JsonWebKey & { kid: string })[]> {
  // A timeout that only AbortSignal.any refers to can be collected before it fires.
  const deadline = new AbortController()
  const timer = setTimeout(() => deadline.abort(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs)
  try {
    // With 'error', Node 20 forgets the signal once the headers have come.
    const init = { redirect: 'manual', signal: AbortSignal.any([signal, deadline.signal]) }
    const response = await boundedFetch(url, init, get)
    const body = await response.text()
    if (!response.ok) throw new Error(`the JWKS URL answered ${response.status}`)
    const keys: unknown = body.trimStart().startsWith('{') && JSON.parse(body).keys
    if (!Array.isArray(keys)) throw new Error('the answer is not a JWKS')
    const byId = new Map(keys.flatMap(usable).map((key) => [key.kid, key]))
    return [...byId.values()].sort((one, other) => (one.kid < other.kid ? -1 : 1))
  } finally {
    clearTimeout(timer)
  }
}
