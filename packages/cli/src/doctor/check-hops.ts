import type { HealthCheck } from '@toolplane/api'
import { failed, passed, unchecked } from '@toolplane/api/health-checks'
import type { Connection } from '../connection.ts'
import { type CallerFlags, callerHeaders } from '../gateway/caller.ts'
import { atUrl } from '../gateway/session.ts'
import { findFault, patienceMs, tokenRemedy } from './find-fault.ts'

/** The way of a request to a route or a Toolset. */
export interface Way {
  /** What a request that got past each hop shows of it. */
  hops: Record<string, string>
  /** The hop that gives the tools. */
  last: string
  listed(count: number): string
  findFault(error: Error, url: string, headers: Record<string, string>): HealthCheck | Promise<HealthCheck>
}

export const toRoute: Way = {
  hops: {
    gateway: 'serves the route',
    token: 'the gateway lets this caller in',
    bridge: 'answers the gateway',
    OpenFGA: 'the bridge has its answer, perhaps from the cache',
    access: 'this caller has a grant on the route',
  },
  last: 'upstream',
  listed: (count) => `answers; this caller sees ${count} of its tools`,
  findFault,
}

/** A broken hop shows that those before it work, and nothing of those after it. */
function around(way: Way, last: HealthCheck, tried = true): HealthCheck[] {
  const entries = Object.entries({ ...way.hops, [way.last]: '' })
  const at = entries.findIndex(([name]) => name === last.name)
  return entries.map(([name, detail], position) => {
    if (position === at) return last
    return position < at && tried ? passed(name, detail) : unchecked(name, 'not reached')
  })
}

/** Opens a session and lists the tools, as a client would. It calls none. */
export async function checkHops(
  way: Way,
  connection: Connection | undefined,
  url: string,
  flags: CallerFlags,
): Promise<HealthCheck[]> {
  let headers: Record<string, string>
  try {
    headers = await callerHeaders(connection, url, flags)
  } catch (error) {
    return around(way, failed('token', (error as Error).message, tokenRemedy), false)
  }
  return around(
    way,
    await atUrl(
      url,
      headers,
      (session) => session.listTools(undefined, { timeout: patienceMs }),
      patienceMs,
    ).then(
      ({ tools }) => passed(way.last, way.listed(tools.length)),
      (error) => way.findFault(error, url, headers),
    ),
  )
}
