import { type Refusal, type RouteTable, serverPath } from '@toolplane/model'
import type { GatewayApiObject, GatewayApiSite } from '@toolplane/proxy-config/gateway-api'
import {
  renderGatewayObjects,
  renderRouteObjects,
  renderToolsetObjects,
} from '@toolplane/proxy-config/gateway-api'
import pMap from 'p-map'
import type { ClusterObjects } from './cluster-objects.ts'
import { because, type LiveObject, pendingReason, verdictOn } from './verdict.ts'

const concurrency = 16

export interface Wanted {
  shared: GatewayApiObject[]
  toolsets: GatewayApiObject[]
  routes: { fingerprint: string; path: string; objects: GatewayApiObject[]; lack?: Refusal }[]
}

const noBroker = because(
  'UnsupportedInMode',
  "mode oauth needs `broker` in the config publisher's TOOLPLANE_GATEWAY_API",
)

export function wantedFor({ gateway, access, routes }: RouteTable, site: GatewayApiSite): Wanted {
  if (!access?.routingMode) return { shared: renderGatewayObjects(undefined, site), toolsets: [], routes: [] }
  return {
    shared: renderGatewayObjects(access, site),
    toolsets: renderToolsetObjects({ gateway, access }, site),
    routes: routes.map((route) => ({
      fingerprint: route.fingerprint,
      path: serverPath(route.serverId),
      ...(route.oauth && !site.broker
        ? { objects: [], lack: noBroker }
        : { objects: renderRouteObjects(route, access, site) }),
    })),
  }
}

type Rules = { matches?: { path?: { value?: string } }[] }[] | undefined

/** Routes go before their policies. Gives the chart's routes that are out of date, by path. */
async function prune(cluster: ClusterObjects, { shared, toolsets, routes }: Wanted) {
  const names = new Set(
    [...shared, ...toolsets, ...routes.flatMap(({ objects }) => objects)].map(({ name }) => name),
  )
  const staleByPath = new Map<string | undefined, string>()
  for (const kind of ['HTTPRoute', 'AgentgatewayPolicy', 'AgentgatewayBackend'] as const) {
    const stale = cluster.ours(kind).filter(({ live }) => !names.has(live.metadata.name))
    await pMap(
      stale,
      async ({ live, madeHere }) => {
        if (madeHere) await cluster.delete(kind, live)
        else if (kind === 'HTTPRoute')
          staleByPath.set((live.spec?.rules as Rules)?.[0]?.matches?.[0]?.path?.value, live.metadata.name)
      },
      { concurrency },
    )
  }
  return staleByPath
}

/** Each object is written only once those before it are stored. */
async function ensureInOrder(cluster: ClusterObjects, objects: GatewayApiObject[], owner: LiveObject) {
  const refusals: Refusal[] = []
  for (const object of objects) {
    const { stored, refusal } = await cluster.ensure(object, owner)
    if (!stored) return { stored, refusal }
    if (refusal) refusals.push(refusal)
  }
  return { stored: true, refusal: refusals.find(({ reason }) => reason !== pendingReason) ?? refusals[0] }
}

/**
 * Brings the cluster to a route table. Gives what holds up the whole gateway, and each route by its fingerprint.
 * Toolsets hold up nothing else.
 */
export async function reconcile(cluster: ClusterObjects, wanted: Wanted, gateway: string) {
  const unaccepted = new Map<string, Refusal>()
  const staleByPath = await prune(cluster, wanted)
  const owner = cluster.get('Gateway', gateway)
  if (!owner) return { problem: `Gateway ${gateway} does not exist`, unaccepted }
  const shared = await ensureInOrder(cluster, wanted.shared, owner)
  const routed = shared.stored && wanted.toolsets.length > 0
  const toolsets = routed && !(await ensureInOrder(cluster, wanted.toolsets, owner)).refusal
  await pMap(
    shared.stored ? wanted.routes : [],
    async ({ fingerprint, path, objects, lack }) => {
      const { refusal = lack } = await ensureInOrder(cluster, objects, owner)
      const rival = staleByPath.get(path)
      if (rival) {
        const message = `the chart's HTTPRoute ${rival} has the same path; change or remove that target in the chart's values`
        unaccepted.set(fingerprint, because('PathTaken', message))
      } else if (refusal) unaccepted.set(fingerprint, refusal)
    },
    { concurrency },
  )
  return { problem: (shared.refusal ?? verdictOn('Gateway', owner, gateway))?.message, unaccepted, toolsets }
}
