import type { GatewayReport } from '@toolplane/events'
import { type ResolvedRoute, usesCallersAccount } from '@toolplane/model'

/** The first to route a client's replies. */
const leastVersion = '1.5.0'

const isOlder = (version: string): boolean => version.localeCompare(leastVersion, 'en', { numeric: true }) < 0

/** What may fail on a gateway, or on one of its routes, although it is served. Each ends with its remedy. */
export function proxyShortfalls(replicas: GatewayReport[], route?: ResolvedRoute): string[] {
  const shortfalls: string[] = []
  const old = replicas.map(({ proxyVersion }) => proxyVersion).find((version) => version && isOlder(version))
  if (old) {
    shortfalls.push(
      `agentgateway ${old} refuses clients' replies, so a server that pings or asks its client fails: run ${leastVersion} or later`,
    )
  }
  if (route?.config.upstream.transport === 'sse' && replicas.length > 1) {
    shortfalls.push(
      'a session with an SSE server is held by one replica, and may fail on another: keep each client on one',
    )
  }
  return shortfalls
}

/** What a route that has callers' own tokens lacks in gateway-api mode, where no gateway agent runs. */
export const withoutAgent = (route?: ResolvedRoute): string[] => [
  ...(route && usesCallersAccount(route.config)
    ? ["in this mode an upstream's error page reaches the caller, even one that quotes their token"]
    : []),
  ...(route?.config.exchange ? ["the audiences of the issuer's tokens are not checked"] : []),
]
