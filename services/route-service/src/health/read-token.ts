import { type TokenQuestion, type TokenReading, tokenQuestion, tokenReadings } from '@toolplane/api'
import {
  agentClientKeys,
  audiencesOf,
  callerFromClaims,
  formatSubject,
  gatewayMarkOf,
  groupSubjects,
  groupsOverflowedHint,
  isGatewayUrl,
  issuersOf,
  isUrlOfRoute,
  limits,
  maskUrl,
  pathOfAudience,
  type ResolvedGateway,
  readToken,
  someOf,
  splitKey,
  type TrustedIssuer,
  toolsetAt,
  type World,
} from '@toolplane/model'
import { defaultToolsetKey } from '../access/default-toolset.ts'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { apiIssuersOf } from '../http/api-issuers.ts'

type Claims = TokenQuestion['claims']

interface Reader {
  name: string
  issuers: TrustedIssuer[]
  agentClients?: Record<string, string>
  isOwnUrl?(audience: string): boolean
}

const entraGraph = /^(00000003-0000-0000-c000-000000000000|https:\/\/graph\.microsoft\.com\/?)$/

function remedyFor(claims: Claims, trusted: TrustedIssuer | undefined, reader: Reader): string {
  if (audiencesOf(claims).some((audience) => entraGraph.test(audience)))
    return 'It is for Microsoft Graph. Have the client ask for a scope of your own application.'
  const known = someOf(reader.issuers.map(({ issuer }) => maskUrl(issuer))) || 'none'
  if (!trusted && typeof claims.iss === 'string' && claims.iss.startsWith('https://sts.windows.net/'))
    return `It is one of Entra's v1.0 tokens. Set requestedAccessTokenVersion to 2 in the application's manifest, and trust its v2.0 issuer. Trusted now: ${known}.`
  if (!trusted) return `Get one from a trusted issuer, spelt exactly so: ${known}.`
  const { audiences, clientIds, requiredClaims = {}, identityClaim } = trusted
  const or = clientIds ? `, or none and the client ${someOf(clientIds)}` : ''
  const needed = someOf([identityClaim, ...Object.keys(requiredClaims)])
  return `Get one that has the audience ${someOf(audiences) || 'of this URL'}${or}, and these claims: ${needed}.`
}

/** A token that is refused for its audience still says whom it would name. */
function readingBy(reader: Reader, claims: Claims): TokenReading {
  const { name, issuers, agentClients = {} } = reader
  const trusted = issuers.find(({ issuer }) => issuer === claims.iss)
  const verdict = readToken(claims, issuers, reader.isOwnUrl)
  const refusal = 'problem' in verdict && {
    problem: verdict.problem,
    remedy: remedyFor(claims, trusted, reader),
  }
  const caller = trusted && callerFromClaims(claims, trusted)
  if (!caller || 'problem' in caller) return { reader: name, issuerName: trusted?.name, ...refusal }
  const subject = formatSubject(caller)
  const agentKey = agentClientKeys(caller).find((key) => Object.hasOwn(agentClients, key))
  const noGroups =
    caller.groups.length === 0
      ? `It has no groups in the claim "${trusted.groupsClaim}". If another holds them, set groupsClaim.`
      : undefined
  return {
    reader: name,
    issuerName: trusted.name,
    subject,
    kind: caller.type === 'user' ? 'person' : 'program',
    groups: groupSubjects(subject, caller.groups),
    client: caller.client,
    agent: agentKey && agentClients[agentKey],
    note: caller.groupsOverflowed ? groupsOverflowedHint : noGroups,
    ...refusal,
  }
}

function readingAt(
  { key, access }: ResolvedGateway,
  claims: Claims,
  isOwnUrl: Reader['isOwnUrl'],
): TokenReading {
  const name = `gateway ${key}`
  if (access.auth.mode === 'none')
    return { reader: name, note: 'It reads no tokens, since its auth.mode is none.' }
  return readingBy(
    { name, issuers: issuersOf(access.auth), agentClients: access.agentClients, isOwnUrl },
    claims,
  )
}

/** Nothing where the route, the Toolset or the gateway is not served. */
function gatewayReading(world: World, { claims, route, toolset }: TokenQuestion): TokenReading | undefined {
  if (route) {
    const served = world.route(route)?.served
    return served && readingAt(served.gateway, claims, isUrlOfRoute(world, served))
  }
  const gateway = toolset
    ? world.toolset(toolset)?.served?.gateway
    : world.gateway(defaultToolsetKey(world)).served
  if (!gateway) return undefined
  const { publicUrl } = gateway.access
  return readingAt(gateway, claims, (audience) =>
    toolset
      ? toolsetAt(pathOfAudience(audience, publicUrl) ?? '', gateway.key) === toolset
      : isGatewayUrl(audience, publicUrl),
  )
}

export function readTokenEndpoint(api: Api, { follower, settings }: Context): void {
  const schema = {
    operationId: 'readToken',
    summary: "How a gateway and the API would read a token's claims",
    body: tokenQuestion,
    response: { 200: tokenReadings, ...problems },
  }
  const options = { schema, config: forRoleHolders, bodyLimit: limits.claimsBytes }
  api.post('/v1/tokens/read', options, async ({ body, rights }) => {
    const world = await follower.catchUp()
    const { claims, route, toolset } = body
    if (route) rights.require('viewer', splitKey(route).namespace)
    if (toolset && !rights.knowsToolset(toolset)) rights.require('viewer', splitKey(toolset).namespace)
    const own = readingBy({ name: 'the API', issuers: apiIssuersOf(settings) }, claims)
    const mark = !own.problem && gatewayMarkOf(world, claims)
    const refusal = mark && { problem: `the token ${mark}`, remedy: 'Get one for the API alone.' }
    return { gateway: gatewayReading(world, body), api: { ...own, ...refusal } }
  })
}
