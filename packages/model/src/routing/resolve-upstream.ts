import { httpUrl } from '../resources/fields.ts'
import { keyOf, type Stored } from '../resources/stored.ts'
import type { ObjectIndex } from '../state/object-index.ts'
import { serverKeyOf } from './references.ts'
import { type Resolution, refused } from './resolve-gateway.ts'
import type { Upstream } from './route-table.ts'

/** One spelling, so that the host that is checked is the host that the proxy dials. */
function normalised(text: string): string {
  if (!URL.canParse(text)) return text
  const url = new URL(text)
  url.hash = ''
  return url.href
}

export const customaryTransport = (url: string): Upstream['transport'] =>
  new URL(url).pathname.endsWith('/sse') ? 'sse' : 'http'

/** The transport is absent where nothing states it. */
type Declared = Pick<Upstream, 'url'> & Partial<Upstream>

function serverUpstream({ name, namespace, spec, url }: Stored<'ToolServer'>): Declared {
  const transport = spec?.transportType
  const path = spec?.path ?? (transport === 'sse' ? '/sse' : '/mcp')
  const conventional = `http://${name}.${namespace}.svc.cluster.local:${spec?.port ?? 8080}${path}`
  return { url: url ?? conventional, transport }
}

function declaredUpstream(objects: ObjectIndex, route: Stored<'ToolRoute'>): Resolution<Declared> {
  const url = route.spec?.upstream.external?.url
  if (url) return { served: { url } }
  const key = serverKeyOf(route) ?? ''
  const server = objects.get('ToolServer', key)
  if (!server) return refused('UpstreamUnresolved', `ToolServer ${key} does not exist`)
  if (server.withdrawn) return refused('UpstreamUnresolved', `ToolServer ${key}: ${server.withdrawn.message}`)
  return { served: serverUpstream(server) }
}

/** What a probe has found, and until then what is customary. */
function unstatedTransport(
  objects: ObjectIndex,
  route: Stored<'ToolRoute'>,
  url: string,
): Upstream['transport'] {
  const speaks = objects.get('ToolCatalog', keyOf(route))?.spec?.speaks
  if (speaks?.url === url) return speaks.transport
  return route.spec?.upstream.external ? customaryTransport(url) : 'http'
}

export function resolveUpstream(objects: ObjectIndex, route: Stored<'ToolRoute'>): Resolution<Upstream> {
  const { served, refusal } = declaredUpstream(objects, route)
  if (refusal) return { refusal }
  // The gateway agent checks a route table whole, so one address that it would refuse must stop here.
  const { data: url, error } = httpUrl.safeParse(normalised(served.url))
  if (error) return refused('UpstreamUnresolved', `the upstream's URL ${error.issues[0]?.message}`)
  const stated = objects.get('RoutePolicy', keyOf(route))?.spec?.transport ?? served.transport
  return { served: { url, transport: stated ?? unstatedTransport(objects, route, url) } }
}
