// A bridge that starts while NATS is away has only OpenFGA, so a route's traffic policy is stored there too, in pieces.
import { attempt, groupBy, uniq } from 'es-toolkit'
import { shortHash } from '../hash.ts'
import { type RouteTraffic, routeTraffic } from '../resources/traffic.ts'
import { mcpObject } from './ids.ts'
import { cutText, joinText } from './text-pieces.ts'
import type { Tuple } from './tuple.ts'

export const trafficRelation = 'traffic_policy'

export function trafficTuples(serverId: string, policy: RouteTraffic): Tuple[] {
  const text = JSON.stringify(policy)
  const [name, object] = [`config:${shortHash(text)}`, mcpObject(serverId)]
  return cutText(text).map((piece) => ({ user: `${name}/${piece}`, relation: trafficRelation, object }))
}

function joined(name: string, users: string[]): RouteTraffic | [] {
  const text = joinText(users.map((user) => user.slice(name.length + 1)))
  if (`config:${shortHash(text)}` !== name) return []
  return attempt(() => routeTraffic.parse(JSON.parse(text)))[1] ?? []
}

/** From those tuples' users. A new policy is written whole before the old one goes, and meanwhile both hold. */
export function readTrafficPolicy(users: string[]): RouteTraffic {
  const byName = groupBy(users, (user) => user.split('/', 1).join())
  const policies = Object.entries(byName).flatMap(([name, pieces]) => joined(name, pieces))
  return {
    namespace: policies[0]?.namespace ?? '',
    rateLimits: policies.flatMap(({ rateLimits = [] }) => rateLimits),
    log: {
      arguments: uniq(policies.flatMap(({ log }) => log?.arguments ?? [])),
      outcome: policies.some(({ log }) => log?.outcome),
    },
  }
}
