import { callerMetadataKey, claimsMetadataKey, routeContextOf } from '@toolplane/gateway-protocol'
import { contextVerifier } from '@toolplane/identity/agent-context'
import { readAgent } from '@toolplane/identity/read-agent'
import { deriveScope, issuersOf, scopesOf } from '@toolplane/model'
import { groupBy, memoize } from 'es-toolkit'
import { proxyAudiences } from '../../packages/proxy-config/src/render-jwt-auth.ts'
import { ChangedTools } from '../../services/authz-bridge/src/toolplane/changed-tools.ts'
import { leasedSource } from '../../services/authz-bridge/src/toolplane/leased-source.ts'
import { readCaller } from '../../services/authz-bridge/src/toolplane/question.ts'
import { RouteIndex } from '../../services/authz-bridge/src/toolplane/route-index.ts'
import { withinBounds } from '../../services/authz-bridge/src/toolplane/within-bounds.ts'
import { secret, signed } from '../../services/authz-bridge/test/support/gateway.ts'
import { keySets } from './random-writes.ts'

const verify = contextVerifier({
  CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret,
  CAIPE_AGENT_CONTEXT_MAX_AGE_SECONDS: 300,
})
const contextOf = memoize((agent) => (agent ? signed(agent) : {}))

/** What a proxy refuses before it asks a bridge. It may leave the audience to that. */
function proxyRefusal(access, { token, origin }) {
  const { auth, corsOrigins = [] } = access
  if (origin && !corsOrigins.includes(origin)) return 'origin'
  if (auth.mode === 'none') return undefined
  if (!token) return auth.mode === 'jwt' ? 'no_token' : undefined
  const trusted = issuersOf(auth).find(({ issuer }) => issuer === token.iss)
  if (!trusted) return 'issuer'
  if (proxyAudiences(trusted, access)?.includes(token.aud) === false) return 'audience'
  return token.signedBy === (trusted.inCluster ? keySets[1] : (trusted.jwksUrl ?? 'discovered'))
    ? undefined
    : 'keys'
}

/**
 * The bridge's own code on a world's index and tuples. It asks only about direct relations, so looking those up
 * stands in for OpenFGA, which could not be loaded with thousands of worlds in seconds.
 */
export function bridgeOf(world) {
  const scopes = [...scopesOf(world.asOneEffect()).values()].map((scope) => ({
    ...scope,
    ...deriveScope(world, scope),
  }))
  const index = new RouteIndex()
  index.apply({
    routes: scopes.filter(({ route }) => route).map(({ id, route }) => [id, route]),
    agents: scopes.filter(({ agent }) => agent).map(({ id, agent }) => [id, agent]),
    blocked: scopes.flatMap(({ blocked = [] }) => blocked),
  })
  const tuples = groupBy(
    scopes.flatMap(({ tuples }) => tuples),
    ({ object, relation }) => `${object}#${relation}`,
  )
  const holds = (check, userset, time) =>
    (tuples[userset] ?? []).some(
      ({ user, expiresAt = Infinity }) =>
        time < expiresAt &&
        (user === check.user ||
          (user === 'user:*' && check.user.startsWith('user:')) ||
          check.groups.some((group) => user === `${group}#member`) ||
          holds(check, user, time)),
    )

  return async function decide(key, sender, actions, time) {
    const refusing = (reason) => ({ reasons: actions.map(() => reason) })
    const route = world.route(key)?.served
    if (!route) return refusing('not_served')
    const refusal = proxyRefusal(route.gateway.access, sender)
    if (refusal) return refusing(refusal)
    const context = routeContextOf(route.config, route.gateway.access)
    const request = {
      headers: contextOf(sender.signedAgent),
      metadata: sender.token
        ? { [claimsMetadataKey]: sender.token }
        : { [callerMetadataKey]: { anonymous: true } },
    }
    const caller = readCaller(request, context, () => false)
    if (caller.problem) return refusing(caller.problem.includes('audience') ? 'audience' : 'claims')
    const acting = readAgent(request.headers, context, caller, sender.secret ? verify : undefined)
    const question = { server: context.server, fingerprint: context.fingerprint, caller, ...acting }
    const known = (check) => holds(check, `${check.object}#${check.relation}`, time)
    const source = leasedSource({ index, answers: { known }, held: () => true }, new ChangedTools())
    return { ...question, reasons: withinBounds(await source(question, actions), actions).reasons }
  }
}
