import { compileEntries } from '../glob.ts'
import { keyOf, type Stored } from '../resources/stored.ts'
import { gatewayToolsetPath, toolsetPath } from './paths.ts'
import { type GatewayAt, gatewayFor, type Resolution, type ResolvedGateway } from './resolve-gateway.ts'
import type { ResolvedRoute } from './resolve-route.ts'

export interface ResolvedToolset {
  key: string
  gateway: ResolvedGateway
  /** The shortest path at which its gateway serves it. */
  path: string
  search: boolean
  /** Whether a route is on its gateway, and one of its globs matches. */
  names(route: ResolvedRoute): boolean
  /** The same, but for the routes that it must leave out. */
  holds(route: ResolvedRoute): boolean
}

/** A Toolset passes on no header of the caller's, and without it some servers fall back to a shared key. */
export const takesCallerHeader = ({ config }: ResolvedRoute): boolean =>
  config.bearerFrom !== undefined || !!config.forwardHeaders?.length

/** A glob on whole keys. */
export const inFull = ({ namespace }: Stored<'Toolset'>, glob: string): string =>
  glob.includes('/') ? glob : `${namespace}/${glob}`

export function resolveToolset(
  gatewayAt: GatewayAt,
  toolset: Stored<'Toolset'>,
): Resolution<ResolvedToolset> {
  if (toolset.withdrawn) return { refusal: toolset.withdrawn }
  const { served: gateway, refusal } = gatewayFor(gatewayAt, toolset)
  if (refusal) return { refusal }
  const key = keyOf(toolset)
  const { routes = [], search = false } = toolset.spec ?? {}
  const matching = compileEntries(routes.map((glob) => inFull(toolset, glob)))
  const names = (route: ResolvedRoute) => route.gateway.key === gateway.key && matching(route.key).length > 0
  return {
    served: {
      key,
      gateway,
      path: key === gateway.key ? gatewayToolsetPath : toolsetPath(toolset),
      search,
      names,
      holds: (route) => names(route) && !takesCallerHeader(route),
    },
  }
}
