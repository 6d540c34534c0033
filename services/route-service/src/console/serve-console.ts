import { dirname, join } from 'node:path'
import helmet from '@fastify/helmet'
import staticFiles from '@fastify/static'
import type { ConsoleConfig } from '@toolplane/api'
import { dir } from 'empathic/find'
import type { FastifyInstance } from 'fastify'
import type { RouteServiceSettings } from '../settings.ts'
import { findTokenEndpoint, relayTokenRequests, tokenPath } from './token-endpoint.ts'

const [self, none] = ["'self'", "'none'"]

function configOf(settings: RouteServiceSettings): ConsoleConfig {
  const { TOOLPLANE_API_ISSUER: issuer, TOOLPLANE_CONSOLE_CLIENT_ID: clientId } = settings
  if (!issuer || !clientId) return {}
  const { TOOLPLANE_API_AUDIENCE: audience, TOOLPLANE_CONSOLE_SCOPES: scope } = settings
  // Auth0 gives a JWT only to a client that names an audience, and other issuers ignore it.
  const parameters = settings.TOOLPLANE_CONSOLE_PARAMETERS ?? { audience }
  const relayed = settings.TOOLPLANE_CONSOLE_CLIENT_SECRET && { tokenPath }
  return { oidc: { issuer, clientId, audience, scope, parameters, ...relayed } }
}

const securityHeaders = (origins: string[]) => ({
  contentSecurityPolicy: {
    useDefaults: false,
    directives: {
      defaultSrc: [none],
      scriptSrc: [self],
      styleSrc: [self],
      fontSrc: [self],
      imgSrc: [self],
      connectSrc: [self, ...new Set(origins)],
      baseUri: [none],
      formAction: [none],
      frameAncestors: [none],
      // The browser then refuses to parse any string as HTML.
      requireTrustedTypesFor: ["'script'"],
      trustedTypes: [none],
    },
  },
  xFrameOptions: { action: 'deny' as const },
  // The other hosts under this one's name are not ours to bind.
  strictTransportSecurity: { includeSubDomains: false },
})

/** The console's files, which hold no data and so take no token. */
export async function serveConsole(
  app: FastifyInstance,
  {
    settings,
    countAddress,
  }: { settings: RouteServiceSettings; countAddress(address: string): Promise<unknown> },
): Promise<void> {
  const config = configOf(settings)
  // The bundle and the source both lie below the folder that holds the migrations.
  const installation = dirname(dir('migrations', { cwd: import.meta.dirname }) ?? import.meta.filename)
  const files = join(installation, 'dist/console')
  const hidden = { schema: { hide: true } }

  const { oidc } = config
  const origins = oidc ? [new URL(oidc.issuer).origin] : []
  const tokenEndpoint = oidc && findTokenEndpoint(oidc.issuer)
  const { TOOLPLANE_CONSOLE_CLIENT_SECRET: client_secret } = settings
  if (tokenEndpoint && client_secret)
    relayTokenRequests(app, {
      client: { client_id: oidc.clientId, client_secret },
      tokenEndpoint,
      countAddress,
    })

  await app.register(helmet, securityHeaders(origins))
  await app.register(staticFiles, {
    root: join(files, 'assets'),
    prefix: '/assets/',
    index: false,
    preCompressed: true,
    setHeaders: (response) => response.setHeader('vary', 'accept-encoding'),
    // Their names hold a hash of their content.
    immutable: true,
    maxAge: '1y',
  })
  app.get('/console.json', hidden, async (_, reply) => reply.header('cache-control', 'no-cache').send(config))
  app.get('/*', hidden, async ({ url, headers }, reply) => {
    const isPage = url === '/' || (headers.accept?.includes('text/html') && !/^\/v1\b/.test(url))
    if (!isPage) return reply.callNotFound()
    // Cognito's token endpoint is on another origin than its issuer.
    const tokens = client_secret ? undefined : await tokenEndpoint?.()
    if (tokens) await reply.helmet(securityHeaders([...origins, tokens.origin]))
    return reply.header('cache-control', 'no-cache').sendFile('index.html', files, { cacheControl: false })
  })
}
