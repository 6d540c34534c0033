import { parseSubject, subjectTypes } from '@toolplane/model'
import { type JWK, SignJWT } from 'jose'
import { DevError } from '../dev-error.ts'
import { type HttpServer, serveHttp } from '../serve-http.ts'
import { type Identity, signingAlgorithm } from './identity.ts'

export const gatewayAudience = 'tool-gateway'
export const apiAudience = 'toolplane-api'

export interface TokenOptions {
  /** For the API rather than for gateways. */
  api?: boolean
  groups?: string[]
  lifetimeSeconds?: number
  /** Added last, so they can replace any other claim. */
  claims?: Record<string, unknown>
}

const defaultLifetimeSeconds = 12 * 3600

function subjectClaims(text: string): Record<string, string> {
  const typed = !!parseSubject(text) || subjectTypes.some((type) => text.startsWith(`${type}:`))
  const subject = parseSubject(typed ? text : `user:${text}`)
  if (subject?.issuer) throw new DevError(`only issuer ${subject.issuer} can give ${text} a token`)
  if (subject?.type === 'user') return { sub: subject.id, preferred_username: subject.id }
  if (subject?.type === 'service_account') return { sub: subject.id, azp: subject.id, client_id: subject.id }
  throw new DevError(
    `${JSON.stringify(text)} cannot hold a token: give a name, user:NAME or service_account:CLIENT_ID`,
  )
}

export async function mintToken(
  { issuer, key }: Identity,
  subject: string,
  { api, groups, lifetimeSeconds = defaultLifetimeSeconds, claims }: TokenOptions = {},
): Promise<string> {
  const now = Math.floor(Date.now() / 1000)
  return new SignJWT({
    iss: issuer,
    aud: api ? apiAudience : gatewayAudience,
    iat: now,
    exp: now + Math.ceil(lifetimeSeconds),
    ...subjectClaims(subject),
    ...(groups?.length ? { groups } : {}),
    ...claims,
  })
    .setProtectedHeader({ alg: signingAlgorithm, kid: key.kid, typ: 'JWT' })
    .sign(key)
}

const publicPart = ({ d: _, ...key }: JWK): JWK => key

/** Publishes the public key. It hands out no tokens: those take the private key in the dev directory. */
export async function serveIssuer(
  identity: Identity,
  port: number,
): Promise<HttpServer & { jwksUrl: string }> {
  // Minting a token should not wait for this to load.
  const { localhostHostValidation } = await import('@modelcontextprotocol/node')
  const isLocal = localhostHostValidation()
  const server = await serveHttp((request, response) => {
    if (!isLocal(request, response)) return
    const answer = (document: object) =>
      response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(document))
    if (request.url === '/jwks.json') return answer({ keys: [publicPart(identity.key)] })
    if (request.url !== '/.well-known/openid-configuration') return response.writeHead(404).end()
    return answer({
      issuer: identity.issuer,
      jwks_uri: jwksUrl,
      id_token_signing_alg_values_supported: [signingAlgorithm],
    })
  }, port)
  const jwksUrl: string = `${server.url}/jwks.json`
  return { ...server, jwksUrl }
}
