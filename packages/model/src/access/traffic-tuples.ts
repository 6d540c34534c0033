// A bridge that starts while NATS is away has only OpenFGA, so a route's traffic policy is stored there too, in pieces.
import { attempt, groupBy, uniq } from 'es-toolkit'
import { shortHash } from '../hash.ts'
import { type TrafficPolicy, trafficPolicy } from '../resources/traffic.ts'
import { mcpObject } from './ids.ts'
import type { Tuple } from './tuple.ts'

export const trafficRelation = 'traffic_policy'

// A tuple's user holds 512 bytes.
const piece = /.{1,400}/g

export function trafficTuples(serverId: string, policy: TrafficPolicy): Tuple[] {
  const text = Buffer.from(JSON.stringify(policy)).toString('base64url')
  const digest = shortHash(text)
  return (text.match(piece) ?? []).map((part, position) => ({
    user: `config:${digest}.${position}.${part}`,
    relation: trafficRelation,
    object: mcpObject(serverId),
  }))
}

function joined(digest: string, pieces: string[][]): TrafficPolicy | [] {
  const inOrder = pieces.toSorted(([, one], [, other]) => Number(one) - Number(other))
  const text = inOrder.map(([, , part]) => part).join('')
  if (`config:${shortHash(text)}` !== digest) return []
  return attempt(() => trafficPolicy.parse(JSON.parse(Buffer.from(text, 'base64url').toString())))[1] ?? []
}

/** From those tuples' users. A new policy is written whole before the old one goes, and meanwhile both hold. */
export function readTrafficPolicy(users: string[]): TrafficPolicy {
  const byDigest = groupBy(
    users.map((user) => user.split('.')),
    ([digest = '']) => digest,
  )
  const policies = Object.entries(byDigest).flatMap(([digest, pieces]) => joined(digest, pieces))
  return {
    rateLimits: policies.flatMap(({ rateLimits = [] }) => rateLimits),
    log: {
      arguments: uniq(policies.flatMap(({ log }) => log?.arguments ?? [])),
      outcome: policies.some(({ log }) => log?.outcome),
    },
  }
}
