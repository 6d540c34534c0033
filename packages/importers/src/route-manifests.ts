import type { Manifest } from '@toolplane/api'
import { buildManifest, readableName } from '@toolplane/manifests'
import { defaultServerId, shortHash } from '@toolplane/model'
import { namespaceName } from '@toolplane/model/fields'
import type { Target } from './target.ts'
import { headersToForward } from './target-headers.ts'

export interface Placement {
  namespace: string
  /** Default: the default gateway. */
  gateway?: { namespace: string; name: string }
}

/** How an id that is no DNS label becomes a name, here and in the chart. */
export const idNameForm = { prefix: 'id.', hashDigits: 16 }

/** One or more DNS labels. An id that is one label stays as it is, so the two forms never meet. */
export const nameFor = (id: string): string =>
  namespaceName.safeParse(id).success
    ? id
    : idNameForm.prefix + readableName([id], shortHash(id).slice(0, idNameForm.hashDigits))

/** The route, and its policy if it needs one, that serve a target at `/mcp/<its id>`. */
export function routeManifests(
  target: Target,
  { namespace, gateway }: Placement,
  callerHeaders?: readonly string[],
): Manifest[] {
  const { id, url, transport, upstreamAuth, guarded } = target
  if (!url) return []
  const metadata = { name: nameFor(id), namespace }
  const route = buildManifest('ToolRoute', metadata, {
    ...(gateway && { toolGatewayRef: gateway }),
    upstream: { external: { url } },
    ...(guarded && { toolFilter: { deny: ['*'] } }),
  })
  const forwardHeaders = headersToForward(target, callerHeaders)
  const policy = {
    ...(defaultServerId(metadata) !== id && { serverId: id }),
    ...(transport && { transport }),
    ...(upstreamAuth && { upstreamAuth }),
    ...(forwardHeaders.length > 0 && { forwardHeaders }),
  }
  return Object.keys(policy).length > 0 ? [route, buildManifest('RoutePolicy', metadata, policy)] : [route]
}
