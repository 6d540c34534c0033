import type { HealthCheck } from '@toolplane/api'
import { failed, unchecked } from '@toolplane/api/health-checks'
import type { Resource } from '@toolplane/client'
import { keyOf, limits, routePath, toolsetAt, toolsetPath } from '@toolplane/model/schemaless'
import { type Connection, connect, devDirectoryOf, findDev, sameOrigin } from '../connection.ts'
import { type CallerFlags, callerUrl, gatewayToken } from '../gateway/caller.ts'
import { locateEndpoint } from '../gateway/endpoint.ts'
import { whyNotReady } from '../readiness.ts'
import { checkDependencies } from './check-dependencies.ts'
import { checkHops, toRoute, type Way } from './check-hops.ts'
import { checkToken, type TokenFindings } from './check-token.ts'
import { checkToolset, toToolset } from './check-toolset.ts'
import { tokenRemedy } from './find-fault.ts'

export interface DoctorFlags extends CallerFlags {
  url?: string
}

export interface Findings {
  dependencies: HealthCheck[]
  token?: TokenFindings
  hops: HealthCheck[]
  firstBroken?: HealthCheck
  /** Counted for an installation that works. One tenant's route does not make it broken. */
  routesNotReady?: number
}

type Named = ReturnType<typeof locateEndpoint>

/** A Toolset's URL is known by its path, so that --url alone takes the right way. */
const wayTo = (url: string): Way => (toolsetAt(new URL(url).pathname, 'any') ? toToolset : toRoute)

async function checkWay(
  connection: Connection | undefined,
  named: Named,
  resource: Resource | undefined,
  flags: DoctorFlags,
): Promise<HealthCheck[]> {
  const [what, way, path] =
    named.kind === 'Toolset'
      ? ['Toolset', toToolset, toolsetPath(named)]
      : ['route', toRoute, routePath(named)]
  const dev = resource || flags.url ? undefined : await findDev(flags.dir)
  const devUrl = dev && connection && sameOrigin(connection.url, dev.api) ? dev.gateway + path : undefined
  const url = flags.url ?? (resource && callerUrl(resource, flags)) ?? devUrl
  if (url) return checkHops(way, connection, url, flags)
  const why = resource
    ? `the ${what} has no URL: ${whyNotReady(resource)}`
    : `the API did not give the ${what}'s URL`
  return [failed('gateway', why, 'Give the URL with --url, to try the gateway all the same.')]
}

/** What the API's own checks do not cover: a Toolset's status, and the hops. */
async function checkNamed(connection: Connection | undefined, named: Named, flags: DoctorFlags) {
  const options = { namespace: named.namespace, signal: AbortSignal.timeout(5000) }
  const found = await connection?.client.get(named.kind, named.name, options).catch((error: Error) => error)
  return {
    own: named.kind === 'Toolset' ? await checkToolset(connection, keyOf(named), found) : [],
    hops: await checkWay(connection, named, found instanceof Error ? undefined : found, flags),
  }
}

/**
 * Only a gateway checks a signature. So a token that is given with no name is tried at /mcp, if that is within reach,
 * or at the route or Toolset there that it was issued for.
 */
async function defaultUrl(
  connection: Connection | undefined,
  token: TokenFindings | undefined,
  flags: DoctorFlags,
) {
  if (!connection || !flags.token || !token?.subject || token.problem || token.forApi) return undefined
  const { publicUrl, url } = await connection.client
    .defaultToolset()
    .catch(() => ({ publicUrl: undefined, url: undefined }))
  if (!publicUrl) return (await devDirectoryOf(connection, flags)) && url
  const { origin } = new URL(publicUrl)
  const isEndpoint = (audience: string) =>
    audience.startsWith(`${origin}/`) && /\/mcp(\/|$)/.test(audience.slice(origin.length))
  return token.audiences?.find(isEndpoint)?.replace(/\/$/, '') ?? publicUrl
}

async function countNotReady({ client }: Connection): Promise<number> {
  const options = { limit: limits.pageSize, signal: AbortSignal.timeout(20_000) }
  let count = 0
  for await (const route of client.listAll('ToolRoute', options)) if (whyNotReady(route)) count++
  return count
}

const signatureRemedy =
  "Its claims are in order, so look to its signature: it must be whole, and made with a key that the gateway has fetched from the issuer's jwksUrl."

export async function examine(name: string | undefined, flags: DoctorFlags): Promise<Findings> {
  const named = name === undefined ? undefined : locateEndpoint(name, flags)
  const connected = await connect(flags).catch((error: Error) => error)
  const connection = connected instanceof Error ? undefined : connected
  const given = flags.as ? undefined : gatewayToken(flags)
  const place = named && { [named.kind === 'Toolset' ? 'toolset' : 'route']: keyOf(named) }
  // A bare URL may be any gateway's, so the default one's reading could mislead.
  const reader = flags.url && !named ? undefined : connection
  const token = given ? await checkToken(reader, given, place ?? {}) : undefined
  const url = flags.url ?? (named ? undefined : await defaultUrl(connection, token, flags))
  const [shared, checked, atUrl] = await Promise.all([
    checkDependencies(connected, named?.kind === 'ToolRoute' ? keyOf(named) : undefined),
    named && checkNamed(connection, named, flags),
    !named && url ? checkHops(wayTo(url), connection, url, flags) : [],
  ])
  // What has no part in a call must not be blamed for one. For a route the API gives only its own, which are named last.
  const listsAsides = named ? named.kind === 'ToolRoute' : !url && !token
  const onTheWay = shared.filter(({ aside }) => listsAsides || !aside)
  const dependencies = [...onTheWay, ...(checked?.own ?? [])]
  const readsWell = token?.subject && !token.problem
  const hops = (checked?.hops ?? atUrl).map((hop) =>
    readsWell && hop.remedy === tokenRemedy ? { ...hop, remedy: signatureRemedy } : hop,
  )
  // A gateway may allow for clocks that differ, or read no tokens at all.
  const accepted = hops.some(({ name, state }) => name === 'token' && state === 'ok')
  const verdict = token?.problem && !accepted ? [failed('token', token.problem, token.remedy ?? '')] : []
  const broken = [...dependencies, ...verdict, ...hops].filter(({ state }) => state === 'broken')
  const routesNotReady =
    connection && !named && !url && broken.length === 0
      ? await countNotReady(connection).catch((error: Error) => {
          dependencies.push(unchecked('routes', error.message))
          return undefined
        })
      : undefined
  return {
    dependencies,
    token,
    hops,
    firstBroken: broken.find(({ aside }) => !aside) ?? broken[0],
    routesNotReady,
  }
}
