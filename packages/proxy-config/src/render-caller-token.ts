import type { RouteConfig } from '@toolplane/model'
import { expressions } from './expressions.ts'
import { accessTokenType, type ProxyTokenExchange } from './proxy-config.ts'
import type { ProxySite } from './proxy-site.ts'

/** Where the gateway agent gives the proxy a caller's token for an upstream. The proxy shows the relay's token there. */
export const agentTokenEndpoint = { path: '/_token', clientId: 'proxy' } as const

/** The proxy has removed the header by then. */
export const subjectToken = { source: { expression: expressions.callersToken } }

/** The proxy caches by these too, so a person who links anew never gets the token of the account that they unlinked. */
export const cacheParams = { links: expressions.links }

/**
 * The proxy asks its agent, and not the issuer or the broker, since it would pass on any token that it is given. The
 * agent finds the endpoint, holds the secret, and refuses a token that would work at Toolplane.
 */
export const renderTokenExchange = (
  { fingerprint }: RouteConfig,
  relay: NonNullable<ProxySite['relay']>,
): ProxyTokenExchange => ({
  host: relay.address,
  path: agentTokenEndpoint.path,
  audiences: [fingerprint],
  requestedTokenType: accessTokenType,
  subjectToken,
  additionalParams: cacheParams,
  clientAuth: { clientId: agentTokenEndpoint.clientId, clientSecret: relay.token },
})
