import type { Resource } from '@toolplane/client'
import { type AuthorizationServerSpec, hostOf, sameIssuer, shortHash } from '@toolplane/model'
import { type Connection, devDirectoryOf } from '../connection.ts'
import { Failure, hasStatus, ignoreMissing } from '../failure.ts'
import { editGatewayPolicy, locateGateway } from '../gateway/edit-policy.ts'
import { buildManifest } from '../manifests/build-manifest.ts'
import { confirmed } from '../terminal/confirm.ts'
import { suggestion } from '../terminal/help.ts'
import { warn } from '../terminal/output.ts'
import { type WriteFlags, write } from '../writing.ts'

type Route = Resource<'ToolRoute'>

const keyOfRoute = ({ metadata }: Route): string => `${metadata.namespace}/${metadata.name}`

const urlOf = (route: Route): string => route.spec?.upstream.external?.url ?? ''

function entryFor(route: Route, issuer: string): AuthorizationServerSpec {
  const [{ namespace = '' }, host] = [route.metadata, hostOf(urlOf(route))]
  const name = `${namespace}-${shortHash(`${issuer} ${host}`).slice(0, 8)}`
  return { name, issuer, namespaces: [namespace], hosts: [host] }
}

/** Says whether it could. Elsewhere than in a dev, a first list of the gateway's own might hide the installation's. */
async function allow(
  connection: Connection,
  route: Route,
  entry: AuthorizationServerSpec,
  flags: WriteFlags,
) {
  const { client } = connection
  const gateway = locateGateway(route.status.gateway ?? 'default')
  try {
    const policy = await client.get('GatewayPolicy', gateway.name, gateway).catch(ignoreMissing)
    if (!policy?.spec?.authorizationServers && !(await devDirectoryOf(connection, flags))) return false
    await write(flags, (options) =>
      editGatewayPolicy(
        client,
        gateway,
        ({ authorizationServers = [] }) => ({
          authorizationServers: [...authorizationServers.filter(({ name }) => name !== entry.name), entry],
        }),
        options,
      ),
    )
    return true
  } catch (error) {
    // Someone else writes it: an admin, a chart or a cluster.
    if (hasStatus(error, 403) || hasStatus(error, 409)) return false
    throw error
  }
}

/** An entry that already fits the route decides where people sign in, whichever issuer was asked for. */
async function requireIssuer({ client }: Connection, route: Route, issuer: string): Promise<void> {
  const key = keyOfRoute(route)
  const link = await client.links.get(key).catch((error) => {
    // Only a person is told of links, and only on a route that is served.
    if (!hasStatus(error, 403) && !hasStatus(error, 404)) throw error
  })
  if (!link || sameIssuer(link.authorizationServer, issuer)) return
  throw new Failure([
    `route ${key} is stored, but people link their accounts at ${link.authorizationServer}, and not at ${issuer}.`,
    `To change that, correct its entry in spec.authorizationServers of GatewayPolicy ${route.status.gateway}.`,
  ])
}

/** Gives a route `mode: oauth`, and its gateway the entry that this needs, or says what its admin must add. */
export async function useOauth(
  connection: Connection,
  route: Route,
  issuer: string,
  flags: WriteFlags,
): Promise<Route> {
  const { client } = connection
  const { name, namespace } = route.metadata
  const get = () => client.get('ToolRoute', name, { namespace })
  const policy = await client.get('RoutePolicy', name, { namespace }).catch(ignoreMissing)
  if (policy?.spec?.upstreamAuth?.mode !== 'oauth') {
    const spec = { ...policy?.spec, upstreamAuth: { mode: 'oauth' as const } }
    const manifest = { ...(policy ?? buildManifest('RoutePolicy', { name, namespace }, spec)), spec }
    await write(flags, (options) => client.apply([manifest], options))
  }
  const now = await get()
  if (!now.status.conditions.some(({ reason }) => reason === 'AuthorizationServerNotAllowed')) {
    await requireIssuer(connection, now, issuer)
    return now
  }
  const entry = entryFor(now, issuer)
  if (await allow(connection, now, entry, flags)) return get()
  throw new Failure([
    `route ${keyOfRoute(route)} is stored, and will be served once the admin of its gateway has added this`,
    `to spec.authorizationServers of GatewayPolicy ${now.status.gateway}:`,
    `  ${JSON.stringify(entry)}`,
  ])
}

/** The flags with which `add` finds the route as it is. */
function repeated({ spec, status }: Route): string[] {
  const { allow, deny } = spec?.toolFilter ?? {}
  return [
    ...(spec?.toolGatewayRef && status.gateway ? ['--gateway', status.gateway] : []),
    ...(allow ? ['--allow', ...allow] : []),
    ...(deny ? ['--deny', ...deny] : []),
  ]
}

/** The server names its issuer, and may name another's to collect its tokens. So a person must agree to the pair. */
export async function offerOauth(route: Route, issuer: string, flags: WriteFlags): Promise<boolean> {
  const url = urlOf(route)
  warn([`The server wants each person to sign in at ${issuer}.`])
  if (await confirmed(`Let people link their accounts there, and send those tokens to ${hostOf(url)}?`))
    return true
  warn([
    'If you trust it with those tokens, let people link their accounts with:',
    suggestion(['add', keyOfRoute(route), url, '--oauth', issuer, ...repeated(route)], flags),
  ])
  return false
}
