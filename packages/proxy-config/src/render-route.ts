import { authzMetadataKey, routeContextOf } from '@toolplane/gateway-protocol'
import {
  agentContextHeader,
  agentSignatureHeader,
  type GatewayAccess,
  providerTokenHeader,
  type RequiredFile,
  type RouteConfig,
  relayHeader,
  requiredFilesOf,
  routePath,
  secretParameters,
  serverPath,
  shortHash,
  usesCallersAccount,
} from '@toolplane/model'
import { expressions, toLiteral } from './expressions.ts'
import type { ProxyRoute, ProxyTarget } from './proxy-config.ts'
import type { ProxySite } from './proxy-site.ts'
import { renderTokenExchange } from './render-caller-token.ts'
import { renderExtAuthz } from './render-ext-authz.ts'
import { withOwnAuth } from './render-listener.ts'
import { withNewBody } from './render-shared-policies.ts'

// With Last-Event-ID an upstream replays old answers on the GET stream, where no hook trims a tool list.
const neverForwarded = [agentContextHeader, agentSignatureHeader, 'last-event-id', providerTokenHeader]

// The proxy copies every header upstream, an Authorization that it did not validate included.
const credentialHeaders = ['authorization', 'proxy-authorization', 'cookie']

type Transformations = NonNullable<ProxyRoute['policies']['transformations']>['conditional']

type Files = Partial<Record<RequiredFile['type'], string>>

/** The bridge removes the other headers that carry credentials, which it knows by their names. */
export function removedHeaders({ forwardBearer, bearerFrom, forwardHeaders = [] }: RouteConfig): string[] {
  const removed = forwardBearer ? neverForwarded : [...neverForwarded, ...credentialHeaders]
  // Removal follows the move, which has already replaced or removed the caller's Authorization.
  const moved = bearerFrom
    ? [...new Set([...removed, bearerFrom])].filter((name) => name !== 'authorization')
    : removed
  return moved.filter((name) => !forwardHeaders.includes(name))
}

export const pathsOf = (route: RouteConfig): string[] => [serverPath(route.serverId), routePath(route)]

function renderAuth(route: RouteConfig, { token }: Files, { relay }: ProxySite) {
  const { forwardBearer, credential } = route
  if (usesCallersAccount(route) && relay)
    return { backendAuth: { oauthTokenExchange: renderTokenExchange(route, relay) } }
  if (forwardBearer) return { backendAuth: { passthrough: {} } }
  if (!credential || !token) return {}
  const location =
    'header' in credential
      ? { header: { name: credential.header, prefix: credential.prefix } }
      : { queryParameter: { name: credential.queryParameter } }
  return { backendAuth: { key: { value: { file: token }, location } } }
}

const moveBearer = (header: string) => ({
  metadata: { bearerFrom: toLiteral(header) },
  set: { authorization: expressions.movedBearer },
})

/** An answer to a lost SSE session tells the client to start again. */
export const sseAnswer = { set: { ':status': expressions.sseStatus } }

function renderTransformations({ bearerFrom, upstream }: RouteConfig) {
  const usual = {
    ...(bearerFrom && { request: moveBearer(bearerFrom) }),
    ...(upstream.transport === 'sse' && { response: sseAnswer }),
  }
  if (Object.keys(usual).length === 0) return {}
  const conditional: Transformations = [{ condition: expressions.hasNewBody, ...withNewBody(usual) }, usual]
  return { transformations: { conditional } }
}

/** Given as a URL, a target would lose its query, and an IPv6 address would be looked up as a name. */
function renderTarget({ fingerprint, upstream }: RouteConfig, url: URL, files: Files): ProxyTarget {
  const { ca, clientCertificate: pair } = files
  const backendTLS = { ...(ca && { root: ca }), ...(pair && { cert: pair, key: pair }) }
  const secure = url.protocol === 'https:'
  const endpoint = {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || (secure ? 443 : 80)),
    path: url.pathname + url.search,
  }
  return {
    // A session id names its target, so no session can be resumed across a change of fingerprint.
    name: fingerprint,
    ...(upstream.transport === 'sse' ? { sse: endpoint } : { mcp: endpoint }),
    ...(secure && { policies: { backendTLS } }),
  }
}

/** An error page may quote the request. If that holds a key or token that is not the caller's to see, the route is reached only through the relay. */
function relayedOnly(
  route: RouteConfig,
  { relay }: ProxySite,
): Pick<ProxyRoute['matches'][number], 'headers'> {
  const keyed =
    route.credential || usesCallersAccount(route) || secretParameters(route.upstream.url).length > 0
  return relay && keyed ? { headers: [{ name: relayHeader, value: { exact: relay.token } }] } : {}
}

/** Gives nothing when the site lacks a file or the agent that the route needs. */
export function renderRoute(
  route: RouteConfig,
  access: GatewayAccess,
  site: ProxySite,
): ProxyRoute | undefined {
  const files: Files = Object.fromEntries(
    requiredFilesOf(route).map(({ type, id }) => [type, site.credentialFiles?.[id]]),
  )
  const needed = [...Object.values(files), ...(usesCallersAccount(route) ? [site.relay?.address] : [])]
  if (!needed.every(Boolean)) return undefined
  const version = needed.length > 0 ? `-${shortHash(needed.join())}` : ''
  const url = new URL(route.upstream.url)
  const rendered: ProxyRoute = {
    // Open sessions keep their old upstream and credentials until the route's name changes.
    name: `${route.name}-${route.fingerprint}${version}`,
    namespace: route.namespace,
    matches: pathsOf(route).map((pathPrefix) => ({ path: { pathPrefix }, ...relayedOnly(route, site) })),
    policies: {
      extAuthz: renderExtAuthz(routeContextOf(route, access), site),
      mcpGuardrails: {
        processors: [
          {
            kind: 'remote',
            host: site.bridgeAddress,
            failureMode: 'failClosed',
            // A client that gives two requests one id can have an upstream send its list in answer to the other.
            methods: { '*': 'response' },
            metadata: { [authzMetadataKey]: expressions.authz },
          },
        ],
      },
      ...renderAuth(route, files, site),
      ...renderTransformations(route),
      // Otherwise an upstream named by address gets the caller's Host, who could so pick another virtual host.
      urlRewrite: { authority: { full: url.host } },
      requestHeaderModifier: { remove: removedHeaders(route) },
    },
    backends: [{ mcp: { statefulMode: 'stateful', targets: [renderTarget(route, url, files)] } }],
  }
  return withOwnAuth(rendered, access, site)
}
