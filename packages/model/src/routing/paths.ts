import { defaultNamespace } from '../resources/names.ts'

interface Named {
  namespace: string
  name: string
}

export const defaultServerId = ({ namespace, name }: Named): string =>
  namespace === defaultNamespace && !name.includes('.') ? name : `${namespace}.${name}`

export const serverPath = (serverId: string): string => `/mcp/${serverId}`

export const routePath = ({ namespace, name }: Named): string => `/${namespace}/${name}/mcp`

/** Where the Toolset with its gateway's namespace and name is too. */
export const gatewayToolsetPath = '/mcp'

/** No namespace can have this name, so no route's path lies under it. */
export const toolsetsPath = '/_toolsets'

export const toolsetPath = (toolset: Named): string => toolsetsPath + routePath(toolset)

/** The key of the Toolset that a path names on a gateway. */
export function toolsetAt(path: string, gateway: string): string | undefined {
  const trimmed = path.replace(/\/$/, '')
  if (trimmed === gatewayToolsetPath) return gateway
  const [, prefix, key] = /^(\/[^/]+)\/([^/]+\/[^/]+)\/mcp$/.exec(trimmed) ?? []
  return prefix === toolsetsPath ? key : undefined
}

/** In this header, a gateway tells toolset-server its own key. */
export const gatewayHeader = 'x-toolplane-gateway'

export const clusterGatewayUrl = ({ namespace, name }: Named): string =>
  `http://${name}.${namespace}.svc.cluster.local`

/** In a namespace called `mcp`, a route's second path lies under the first path of the server with its name. */
export const idsClaimed = (route: Named, serverId: string): string[] =>
  route.namespace === 'mcp' ? [serverId, route.name] : [serverId]
