import type { IncomingMessage, ServerResponse } from 'node:http'
import {
  fromLiteral,
  type ProxyCors,
  type ProxyListener,
  resourceMetadataPath,
} from '@toolplane/proxy-config'

const pathOf = ({ url = '' }: IncomingMessage): string => url.split('?', 1)[0] ?? ''

/** Says whether it has answered the request, as it does a preflight. */
export function applyCors(
  cors: ProxyCors,
  { method, headers }: IncomingMessage,
  response: ServerResponse,
): boolean {
  const { origin = '' } = headers
  const allowed = cors.allowOrigins.includes(origin)
  const preflight =
    method === 'OPTIONS' && (allowed || (!!origin && !!headers['access-control-request-method']))
  if (allowed) {
    response.setHeader('access-control-allow-origin', origin)
    response.setHeader('access-control-expose-headers', cors.exposeHeaders.join())
  }
  if (allowed && preflight) {
    response.setHeader('access-control-allow-methods', cors.allowMethods.join())
    response.setHeader('access-control-allow-headers', headers['access-control-request-headers'] ?? '*')
    response.setHeader('access-control-max-age', Number.parseInt(cors.maxAge, 10))
  }
  if (preflight) response.end()
  return preflight
}

export interface Discovery {
  /** The WWW-Authenticate of any 401, an upstream's included. */
  challenge(request: IncomingMessage): string
  /** Nothing for a request that does not ask for it. */
  metadata(request: IncomingMessage): object | undefined
}

/** Does what the config's expressions do in agentgateway. */
export function discoveryOf({ policies }: ProxyListener): Discovery | undefined {
  const literals = policies?.transformations?.request.metadata
  if (!literals?.publicUrl || !literals.issuer) return undefined
  const [publicUrl, issuer] = [fromLiteral(literals.publicUrl), fromLiteral(literals.issuer)]
  const scope = literals.scope && fromLiteral(literals.scope)
  return {
    challenge: (request) =>
      `Bearer resource_metadata="${publicUrl}${resourceMetadataPath}${pathOf(request)}"${scope ? `, scope="${scope}"` : ''}`,
    metadata(request) {
      const path = pathOf(request)
      if (!`${path}/`.startsWith(`${resourceMetadataPath}/`)) return undefined
      return {
        resource: publicUrl + path.slice(resourceMetadataPath.length),
        authorization_servers: [issuer],
        bearer_methods_supported: ['header'],
        ...(scope && { scopes_supported: scope.split(' ') }),
      }
    },
  }
}
