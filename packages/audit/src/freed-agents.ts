import {
  type Change,
  describeRef,
  gatewayDefaultsRef,
  gatewayKeyOf,
  issuersOf,
  keyOf,
  ObjectIndex,
  type ObjectRef,
  resolveGateway,
  routeKeyOf,
  type Stored,
  splitKey,
} from '@toolplane/model'
import { compact, groupBy, intersectionBy, memoize, uniq } from 'es-toolkit'
import { inForce } from './moment.ts'

/** A client whose tokens a write stops taking for an agent's, though that agent still has a Block or grants. */
export interface FreedAgent {
  /** The GatewayPolicy that would lack the client, or the route that would leave it behind. */
  ref: ObjectRef<'GatewayPolicy' | 'ToolRoute'>
  /** The gateway that would not know the client. */
  gateway: string
  client: string
  agent: string
  /** The agent's Blocks and grants that bear on it. They may be of any namespace. */
  boundBy: string[]
}

/** What an object says about which agents are recognised, or last said before it was withdrawn. */
export function recognitionOf(object?: Stored): NonNullable<Stored['lastValid']> {
  if (object?.withdrawn) return object.lastValid ?? {}
  if (object?.kind === 'ToolRoute') return { gateway: gatewayKeyOf(object) }
  return object?.kind === 'GatewayPolicy' ? { agentClients: object.spec?.agentClients } : {}
}

/** Whether or not the gateway is served or even exists, or a write could drop a client while it is away. */
const clientsOf = (objects: ObjectIndex, gateway: string) =>
  new Map(
    Object.entries({
      ...objects.get('GatewayDefaults', gatewayDefaultsRef.name)?.spec?.agentClients,
      ...recognitionOf(objects.get('GatewayPolicy', gateway)).agentClients,
    }),
  )

/** The keys of the routes that name a gateway. Anyone can write one that it does not admit, so those do not count. */
function routesOn(objects: ObjectIndex, gateway: string): string[] {
  const admitted = resolveGateway(objects, gateway).served?.allowedNamespaces
  return objects
    .all('ToolRoute')
    .filter(
      (route) => recognitionOf(route).gateway === gateway && admitted?.includes(route.namespace) !== false,
    )
    .map(keyOf)
}

/** The routes that change their gateway. */
const movesIn = (changes: Change[]) =>
  changes.flatMap(({ before, after }) => {
    if (!before || after?.kind !== 'ToolRoute' || after.withdrawn) return []
    const [from, to] = [recognitionOf(before).gateway, gatewayKeyOf(after)]
    return from && to && from !== to ? { route: after, from, to } : []
  })

/** Those that exist, those that routes wait for, and with the empty key one that is yet to come. */
const everyGateway = (objects: ObjectIndex): string[] => [
  ...objects.all('ToolGateway').map(keyOf),
  ...compact(objects.all('ToolRoute').map((route) => recognitionOf(route).gateway)),
  '',
]

/** An unlisted client's tokens are their user's own, so they would have everything that the user has. */
export function freedAgents(before: ObjectIndex, changes: Change[], now: number): FreedAgent[] {
  const moves = movesIn(changes)
  const gateways = uniq([
    ...changes.filter(({ kind }) => kind === 'GatewayPolicy').map(keyOf),
    ...(changes.some(({ kind }) => kind === 'GatewayDefaults') ? everyGateway(before) : []),
  ])
  if (moves.length + gateways.length === 0) return []
  const after = new ObjectIndex(before)
  for (const change of changes) after.set(change, change.after)

  const bonds = memoize((agent: string) => ({
    blocks: [...after.naming('Block', `agent:${agent}`)],
    uses: inForce(after.grantsOfAgent(agent), now),
    byRoute: groupBy(
      inForce(after.naming('ToolGrant', `agent:${agent}`), now),
      (one) => `${routeKeyOf(one)}`,
    ),
  }))

  function dropped(from: string, gateway: string) {
    const listed = clientsOf(after, gateway)
    return [...clientsOf(before, from)].filter(([client, agent]) => listed.get(client) !== agent)
  }

  function freedOn(routes: string[], gateway: string, clients: [string, string][]) {
    // Where no gateway and no route is left, only a Block must still hold when they come back.
    const inUse = routes.length > 0 || after.get('ToolGateway', gateway)
    return clients.flatMap(([client, agent]) => {
      const { blocks, uses, byRoute } = bonds(agent)
      const binding = [...blocks, ...(inUse ? uses : []), ...routes.flatMap((route) => byRoute[route] ?? [])]
      return binding.length > 0 ? { gateway, client, agent, boundBy: binding.map(describeRef) } : []
    })
  }

  const leftBehind = memoize(
    ({ from, to }: { from: string; to: string }) => {
      const was = resolveGateway(before, from).served?.access.auth
      const is = resolveGateway(after, to).served?.access.auth
      // An open gateway limits no one, and a gateway of other issuers refuses the agent's tokens.
      if (was?.mode === 'none' || is?.mode === 'none') return []
      const shared = intersectionBy(issuersOf(was), issuersOf(is), ({ issuer }) => issuer)
      return was && is && shared.length === 0 ? [] : dropped(from, to)
    },
    { getCacheKey: ({ from, to }) => `${from} ${to}` },
  )

  return [
    ...gateways.flatMap((key) => {
      const ref = { kind: 'GatewayPolicy', ...splitKey(key) } as const
      const clients = dropped(key, key)
      const routes = clients.length > 0 ? routesOn(after, key) : []
      return freedOn(routes, key, clients).map((freed) => ({ ref, ...freed }))
    }),
    ...moves.flatMap((move) =>
      freedOn([keyOf(move.route)], move.to, leftBehind(move)).map((freed) => ({ ref: move.route, ...freed })),
    ),
  ]
}
