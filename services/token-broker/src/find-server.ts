import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
} from '@modelcontextprotocol/client'
import { protectedResourceChannel } from '@toolplane/events/links'
import { limits, type ResolvedRoute, sameIssuer, withoutQuery } from '@toolplane/model'
import { asking } from './authorization-server.ts'
import type { Context } from './context.ts'
import { guardedFetch, requireHttps } from './guarded-fetch.ts'
import { Problem } from './problem.ts'

export type OAuthConfig = NonNullable<ResolvedRoute['config']['oauth']>

/** The prober asks, since nothing that holds keys or the database may dial what a tenant chooses. */
async function askUpstream({ bus }: Context, { config: { upstream }, gateway }: ResolvedRoute) {
  const request = { upstream, allowedUpstreams: gateway.allowedUpstreams }
  const answer = await bus
    .request(protectedResourceChannel, request, (limits.probeSeconds + 2) * 1000)
    .catch(() => {
      throw new Problem('set-up', 'no catalog prober answers over NATS')
    })
  if ('problem' in answer) throw new Problem('upstream', answer.problem)
  return answer
}

function scopeFor(asked: string | undefined, server: AuthorizationServerMetadata): string | undefined {
  if (!asked) return undefined
  // Without it, an OpenID provider gives no refresh token.
  const lasting = server.scopes_supported?.includes('offline_access') ? ['offline_access'] : []
  return [...new Set([...asked.split(' '), ...lasting])].join(' ')
}

/** What the upstream says is only checked. The server that is dialled is always the one that the admin listed. */
export async function findServer(context: Context, route: ResolvedRoute, { issuer, scopes }: OAuthConfig) {
  const { url } = route.config.upstream
  const { authorizationServers, resource = withoutQuery(url), scope } = await askUpstream(context, route)
  if (authorizationServers?.length && !authorizationServers.some((named) => sameIssuer(named, issuer)))
    throw new Problem('set-up', `the upstream does not name ${issuer} as its authorization server`)
  if (
    !URL.canParse(resource) ||
    !checkResourceAllowed({ requestedResource: url, configuredResource: resource })
  )
    throw new Problem('set-up', 'the upstream asks for tokens that are meant for another resource')

  const fetchFn = guardedFetch(context.resolve, route.gateway.allowedUpstreams)
  const server = await asking(issuer, 'give its metadata', () =>
    discoverAuthorizationServerMetadata(issuer, { fetchFn }),
  )
  if (!server) throw new Problem('set-up', `${issuer} publishes no OAuth metadata`)
  if (server.code_challenge_methods_supported?.includes('S256') === false)
    throw new Problem('set-up', `${issuer} does not support PKCE with S256`)
  requireHttps(server.authorization_endpoint)
  return { server, resource, scope: scopeFor(scopes?.join(' ') ?? scope, server) }
}
