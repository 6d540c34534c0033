import { type ProbeAnswer, plainPath } from '@toolplane/events/probes'
import { limits, type Upstream } from '@toolplane/model'
import { type Failure, wantsCredentials } from './failure.ts'
import type { Link, ProbeTarget } from './link.ts'
import { noEndpoint, visit } from './session.ts'
import { echoes } from './token.ts'

const transportNames = { http: 'streamable HTTP', sse: 'SSE' }

// What each transport's server answers to the other's first request.
const misfits: unknown[] = [400, 404, 405, 406, 415]

/** Gives nothing when an MCP server answers. */
const greet = async (link: Link, upstream: Upstream) => (await visit(link, upstream, async () => {})).failure

async function otherTransport(link: Link, { url, transport }: Upstream, { status, error }: Failure) {
  if (!misfits.includes(status) && error !== noEndpoint) return undefined
  const other = transport === 'sse' ? 'http' : 'sse'
  return (await greet(link, { url, transport: other })) ? undefined : other
}

const sameButForSlash = (one: string, other: string) => one.replace(/\/$/, '') === other.replace(/\/$/, '')

/** Where redirects within the origin end at an MCP server. Only such a path is safe to show. */
async function finalPath(link: Link, upstream: Upstream, first: Failure): Promise<string | undefined> {
  const given = new URL(upstream.url)
  const url = new URL(given)
  let failure: Failure | undefined = first
  for (let hops = 0; hops < limits.probeRedirects; hops++) {
    const to = failure.location ? URL.parse(failure.location, url.href) : null
    if (!to) return undefined
    const slashOnly = sameButForSlash(to.pathname, given.pathname)
    // A server behind a balancer that ends TLS gives the wrong scheme and port for itself.
    if (to.origin !== given.origin && !(slashOnly && to.hostname === given.hostname)) return undefined
    url.pathname = to.pathname
    if (url.pathname === given.pathname) return undefined
    const next = { ...upstream, url: url.href }
    failure = await greet(link, next)
    if (!failure || (slashOnly && wantsCredentials(failure.status))) return url.pathname
    if (await otherTransport(link, next, failure)) return url.pathname
  }
  return undefined
}

/** Says so when the handshake would have worked at another path, or by the other transport. */
export async function diagnose(
  link: Link,
  { upstream, token }: ProbeTarget,
  failure: Failure,
): Promise<ProbeAnswer | undefined> {
  if (failure.connected) return undefined
  const path = await finalPath(link, upstream, failure)
  if (path && plainPath.safeParse(path).success && !(token && echoes(path, token))) {
    const message = `the upstream redirects to ${path}, and the gateway follows no redirect; give the route's URL that path`
    return { reason: 'UpstreamRedirects', message, path }
  }
  const transport = await otherTransport(link, upstream, failure)
  if (!transport) return undefined
  const message = `the upstream speaks ${transportNames[transport]}; set transport: ${transport} in the route's RoutePolicy`
  return { reason: 'WrongTransport', message }
}
