import { randomUUID } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { freePort, loopbackUrl } from '@toolplane/dev-env/ports'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { exportJWK, generateKeyPair } from 'jose'
import Provider from 'oidc-provider'
import { allowUpstream } from './resolver.ts'

const signingKey = generateKeyPair('RS256', { extractable: true }).then(({ privateKey }) =>
  exportJWK(privateKey),
)

/**
 * oidc-provider, at which anyone signs in by giving a name. Each refresh token works once, and a second use ends the
 * grant. Assign to `tokenSeconds`, `resourceServer`, `before` or `after` to change what it does.
 */
export async function startAuthorizationServer({
  features = {},
  clients = (_issuer) => [],
  ...configuration
} = {}) {
  const port = await freePort()
  const issuer = loopbackUrl(port)
  allowUpstream(port)
  const script = {
    tokenSeconds: 3600,
    resourceServer: {},
    /** Koa's context, before the provider sees the request. It gives true if it has answered. */
    before: undefined,
    /** The same, before the provider's answer is sent. */
    after: undefined,
    /** Every token that it has given out. */
    issued: [] as string[],
    /** What it has answered: the path, the status and the parameters. */
    requests: [],
  }

  const provider = new Provider(issuer, {
    jwks: { keys: [await signingKey] },
    cookies: { keys: [randomUUID()], names: { session: `session_${port}` } },
    scopes: ['openid', 'offline_access', 'notes'],
    findAccount: (_, accountId) => ({ accountId, claims: () => ({ sub: accountId }) }),
    clients: clients(issuer),
    rotateRefreshToken: true,
    clockTolerance: 0,
    renderError: (context, out) => Object.assign(context, { body: out }),
    ttl: {
      AccessToken: () => script.tokenSeconds,
      ...Object.fromEntries(['Grant', 'Interaction', 'RefreshToken', 'Session'].map((name) => [name, 3600])),
    },
    features: {
      devInteractions: { enabled: false },
      registration: { enabled: true },
      revocation: { enabled: true, allowedPolicy: (_, client, token) => token.clientId === client.clientId },
      resourceIndicators: {
        enabled: true,
        getResourceServerInfo: (_, audience) => ({ audience, scope: 'notes', ...script.resourceServer }),
      },
      ...features,
    },
    ...configuration,
  })
  provider.use(async (context, next) => {
    if (await script.before?.(context)) return
    await next()
    script.requests.push({ path: context.path, status: context.status, ...context.oidc?.params })
    const { access_token, refresh_token } = context.body ?? {}
    script.issued.push(...[access_token, refresh_token].filter(Boolean))
    await script.after?.(context)
  })

  async function interact(request, response) {
    if (request.method === 'GET') {
      const form =
        '<form method="post"><input name="account" aria-label="Account"><button>Allow</button></form>'
      return response.writeHead(200, { 'content-type': 'text/html' }).end(form)
    }
    const accountId = new URLSearchParams(await text(request)).get('account')
    if (!accountId) return provider.interactionFinished(request, response, { error: 'access_denied' })
    const { params } = await provider.interactionDetails(request, response)
    const grant = new provider.Grant({ accountId, clientId: params.client_id })
    grant.addOIDCScope(params.scope)
    grant.addResourceScope(params.resource, 'notes')
    const result = { login: { accountId }, consent: { grantId: await grant.save() } }
    return provider.interactionFinished(request, response, result)
  }

  const handle = provider.callback()
  const server = await serveHttp(
    (request, response) => (request.url.startsWith('/interaction/') ? interact : handle)(request, response),
    port,
  )

  return Object.assign(script, {
    issuer,
    provider,
    stop: server.stop,
    refreshes: () => script.requests.filter(({ grant_type }) => grant_type === 'refresh_token'),
    /** Whose token it is, and for which resource, while it works. */
    async introspect(token: string) {
      const found = await provider.AccessToken.find(token)
      return found && { account: found.accountId, resource: found.aud }
    },
    works: async (token: string) =>
      !!((await provider.AccessToken.find(token)) ?? (await provider.RefreshToken.find(token))?.isValid),
    /** Stands for the person at the browser, and gives the address to which they are sent back. */
    async authorize(start: string, account: string): Promise<string> {
      const cookies = new Map()
      let url = new URL(start)
      while (url.origin === issuer) {
        const body = url.pathname.startsWith('/interaction/') ? new URLSearchParams({ account }) : undefined
        const headers = { cookie: [...cookies.values()].join('; ') }
        const response = await fetch(url, {
          method: body ? 'POST' : 'GET',
          body,
          headers,
          redirect: 'manual',
        })
        for (const cookie of response.headers.getSetCookie())
          cookies.set(cookie.split('=')[0], cookie.split(';')[0])
        const [next, page] = [response.headers.get('location'), await response.text()]
        if (!next) throw new Error(`the sign-in is stuck at: ${page}`)
        url = new URL(next, url)
      }
      return url.href
    },
  })
}
