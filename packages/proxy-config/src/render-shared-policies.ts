import type { RouteTable } from '@toolplane/model'
import { expressions } from './expressions.ts'
import type { ProxyConfig } from './proxy-config.ts'
import { type KeyFiles, renderJwtAuth } from './render-jwt-auth.ts'

/**
 * A transformation for the requests whose body the bridge has replaced, as it does to give a task's own id to the
 * upstream. The first that matches is the only one to run, so it does the route's `usual` work too.
 */
export const withNewBody = <Request extends object, Response = never>(usual: {
  request?: Request
  response?: Response
}) => ({
  ...usual,
  request: { ...(usual.request as Request), body: expressions.newBody },
})

/** Every listener of a file belongs to the gateway of this name. */
const mcpListenerTarget = {
  gatewayName: 'default',
  gatewayNamespace: 'default',
  listenerName: 'mcp',
} as const

/**
 * Each holds for every route that has none of its own, and is read once however many routes there are. A listener's
 * own jwtAuth would refuse before its transformations, and so with no WWW-Authenticate.
 */
export function renderSharedPolicies(access: RouteTable['access'], site: KeyFiles): ProxyConfig['policies'] {
  const shared = <Policy>(name: string, policy: Policy) =>
    ({
      name: { name, namespace: 'default' },
      target: { gateway: mcpListenerTarget },
      phase: 'route',
      policy,
    }) as const
  if (!access) return []
  const jwtAuth = !access.publicUrl && renderJwtAuth(access, site)
  const conditional = [{ condition: expressions.hasNewBody, ...withNewBody({}) }]
  return [
    shared('new-body', { transformations: { conditional } }),
    ...(jwtAuth ? [shared('token', { jwtAuth })] : []),
  ]
}
