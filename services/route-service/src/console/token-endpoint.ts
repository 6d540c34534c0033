import { limits } from '@toolplane/model'
import { boundedFetch, discoverIssuer } from '@toolplane/service-kit'
import type { FastifyInstance } from 'fastify'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import { ApiProblem } from '../http/problems.ts'

export const tokenPath = '/console/token'

/** Gives the issuer's token endpoint, or nothing while that cannot be found. Only the first caller waits for it. */
export function findTokenEndpoint(issuer: string): () => Promise<URL | undefined> {
  const found = new LRUCache<string, { url?: URL }>({
    max: 1,
    ttl: 60_000,
    allowStale: true,
    async fetchMethod(_, last, { options }) {
      const url = URL.parse((await discoverIssuer(issuer).catch(() => undefined))?.token_endpoint ?? '')
      if (url && ['https:', new URL(issuer).protocol].includes(url.protocol)) return { url }
      options.ttl = 2000
      return last ?? {}
    },
  })
  return async () => (await found.fetch(issuer))?.url
}

/** What a public client could ask for. With any other grant, a stranger would get the client's own token. */
const personsGrant = z.discriminatedUnion('grant_type', [
  z.object({
    grant_type: z.literal('authorization_code'),
    code: z.string(),
    code_verifier: z.string().min(43),
    redirect_uri: z.string(),
  }),
  z.object({ grant_type: z.literal('refresh_token'), refresh_token: z.string() }),
])

interface Relay {
  client: { client_id: string; client_secret: string }
  tokenEndpoint(): Promise<URL | undefined>
  countAddress(address: string): Promise<unknown>
}

/** Lets the console and `login` use a client that has a secret, which neither of them could keep. */
export function relayTokenRequests(
  app: FastifyInstance,
  { client, tokenEndpoint, countAddress }: Relay,
): void {
  app.removeAllContentTypeParsers()
  app.addContentTypeParser('application/x-www-form-urlencoded', { parseAs: 'string' }, (_, body, done) =>
    done(null, Object.fromEntries(new URLSearchParams(String(body)))),
  )
  async function ask(form: Record<string, string>) {
    const response = await boundedFetch((await tokenEndpoint()) ?? '', {
      method: 'POST',
      body: new URLSearchParams({ ...form, ...client }),
      // With 'error', Node 20 forgets the signal once the headers have come.
      redirect: 'manual',
      signal: AbortSignal.timeout(10_000),
    })
    if (response.status >= 300 && response.status < 400) throw new Error('the token endpoint redirects')
    return { status: response.status, body: await response.json() }
  }
  const options = { schema: { hide: true }, bodyLimit: limits.tokenRequestBytes }
  app.post(tokenPath, options, async ({ body, ip }, reply) => {
    reply.header('cache-control', 'no-store')
    const form = personsGrant.safeParse(body).data
    if (!form) {
      await countAddress(ip)
      const error_description = 'send an authorization code with its PKCE verifier, or a refresh token'
      return reply.code(400).send({ error: 'invalid_request', error_description })
    }
    const answer = await ask(form).catch(() => {
      throw new ApiProblem(503, 'unavailable', "the identity provider's token endpoint does not answer")
    })
    if (answer.status !== 200) await countAddress(ip)
    return reply.code(answer.status).send(answer.body)
  })
}
