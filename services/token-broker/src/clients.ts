import { type AuthorizationServerMetadata, registerClient } from '@modelcontextprotocol/client'
import type { oauthClientOf, ResolvedRoute } from '@toolplane/model'
import { pick } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import type { OAuthClient } from './account.ts'
import { asking, withSecret } from './authorization-server.ts'
import type { Context } from './context.ts'
import { guardedFetch } from './guarded-fetch.ts'
import { Problem } from './problem.ts'

interface Wanted {
  route: ResolvedRoute
  server: AuthorizationServerMetadata
  description: ReturnType<typeof oauthClientOf>
  scope?: string
}

// A server that has forgotten a client tells only the browser. So a registration is soon given up for new links.
const registrations = { max: 1000, ttl: 3600_000 }

/** Chooses the OAuth client in MCP's order: the admin's, a metadata document, or a dynamic registration. */
export function clientChooser(context: Context): (wanted: Wanted) => Promise<OAuthClient> {
  const registered = new LRUCache<string, OAuthClient, Wanted>({
    ...registrations,
    fetchMethod: (_key, _stale, { context: { route, server, description, scope } }) =>
      asking(server.issuer, 'register Toolplane as a client', async () => {
        const { client_id: _, ...clientMetadata } = description
        const methods = server.token_endpoint_auth_methods_supported
        if (methods?.includes('none') === false) {
          clientMetadata.token_endpoint_auth_method = methods.includes('client_secret_post')
            ? 'client_secret_post'
            : 'client_secret_basic'
        }
        const fetchFn = guardedFetch(context.resolve, route.gateway.allowedUpstreams)
        const client = await registerClient(server.issuer, {
          metadata: server,
          clientMetadata,
          scope,
          fetchFn,
        })
        return {
          ...pick(client, ['client_id', 'client_secret', 'token_endpoint_auth_method']),
          registered: true,
        }
      }),
  })

  return async (wanted) => {
    const { route, server, description, scope } = wanted
    const own = route.config.oauth?.client
    if (own) {
      const client = { client_id: own.id, secretFile: own.secretFile }
      // A missing secret should show before the person is sent to sign in.
      await withSecret(context, client)
      return client
    }
    const published =
      server.client_id_metadata_document_supported && description.client_id.startsWith('https:')
    // A server that cannot reach the console cannot read the document, and most consoles are private.
    if (published && (context.settings.TOOLPLANE_CONSOLE_IS_PUBLIC || !server.registration_endpoint))
      return pick(description, ['client_id', 'token_endpoint_auth_method'])
    if (!server.registration_endpoint) {
      throw new Problem(
        'set-up',
        `${server.issuer} lets no client register itself. An admin must register one there, with the redirect URI ${description.redirect_uris[0]}, and name it in authorizationServers of GatewayPolicy ${route.gateway.key}`,
      )
    }
    // One for each route, since some servers end all of a person's tokens for a client when one is revoked.
    const key = JSON.stringify([route.key, server.issuer, description.client_id, scope])
    return registered.forceFetch(key, { context: wanted })
  }
}
