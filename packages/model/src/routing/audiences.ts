import { issuersOf, type TrustedIssuer } from '../issuers.ts'
import { type Claims, clientOf } from '../program-tokens.ts'
import { audiencesOf } from '../read-token.ts'
import { keyOf } from '../resources/stored.ts'
import type { World } from '../state/world.ts'
import { gatewayToolsetPath, routePath, serverPath, toolsetAt } from './paths.ts'
import type { ResolvedRoute } from './resolve-route.ts'
import type { GatewayAccess } from './route-table.ts'

const accessOfAll = (world: World): GatewayAccess[] =>
  world.objects.all('ToolGateway').flatMap((gateway) => world.gateway(keyOf(gateway)).served?.access ?? [])

/** Each gateway's issuers. */
export const gatewayIssuers = (world: World): TrustedIssuer[] =>
  accessOfAll(world).flatMap(({ auth }) => issuersOf(auth))

/** Those that policies list. Gateways also take their routes' and Toolsets' URLs. */
export const gatewayAudiences = (world: World): string[] =>
  gatewayIssuers(world).flatMap(({ audiences }) => audiences)

/** The path that an audience names on a gateway. A client may have ended it with a slash. */
export const pathOfAudience = (audience: string, publicUrl: string | undefined): string | undefined =>
  publicUrl && audience.startsWith(`${publicUrl}/`)
    ? audience.slice(publicUrl.length).replace(/\/$/, '')
    : undefined

/** Tells the URLs that a route takes as audience: its own, and those of the Toolsets that hold it. For `readToken`. */
export const isUrlOfRoute =
  (world: World, route: ResolvedRoute) =>
  (audience: string): boolean => {
    const { config, gateway } = route
    const path = pathOfAudience(audience, gateway.access.publicUrl) ?? ''
    if (path === serverPath(config.serverId) || path === routePath(config)) return true
    return !!world.toolset(toolsetAt(path, gateway.key) ?? '')?.served?.holds(route)
  }

/** Whether or not anything is served there yet. The API may share a gateway's origin, so other paths do not count. */
export function isGatewayUrl(audience: string, publicUrl: string | undefined): boolean {
  const path = pathOfAudience(audience, publicUrl) ?? ''
  return (
    path.startsWith(`${gatewayToolsetPath}/`) ||
    /^\/[^/]+\/[^/]+\/mcp$/.test(path) ||
    toolsetAt(path, '') !== undefined
  )
}

/** What makes a token one that some gateway may take, and so hand to an upstream. The API refuses such a token. */
export function gatewayMarkOf(world: World, claims: Claims): string | undefined {
  const [audiences, client = ''] = [audiencesOf(claims), clientOf(claims)]
  for (const { auth, publicUrl } of accessOfAll(world)) {
    for (const trusted of issuersOf(auth)) {
      const shared = audiences.find((one) => trusted.audiences.includes(one) || isGatewayUrl(one, publicUrl))
      if (shared) return `also carries "${shared}", a gateway's audience`
      if (trusted.clientIds?.includes(client)) return `is of client "${client}", which a gateway accepts`
    }
  }
  return undefined
}

/** Left to itself, the proxy accepts a token that has no issuer. */
export const requiredClaims = ['exp', 'iss', 'sub']
