import type { RoutePolicySpec } from '@toolplane/model'
import { customaryTransport, withoutQuery } from '@toolplane/model'
import { httpUrl, serverId } from '@toolplane/model/fields'
import { groupBy, isEqual } from 'es-toolkit'

/** An MCP server that another gateway serves. It holds no secret, and neither do its messages. */
export interface Target {
  /** Becomes the server id. */
  id: string
  /** Absent when it cannot become a route, and `problem` then says why. */
  url?: string
  problem?: string
  /** Only where the path would suggest the other. */
  transport?: RoutePolicySpec['transport']
  upstreamAuth?: RoutePolicySpec['upstreamAuth']
  /** Callers' headers that its upstream reads by name, in lower case. */
  headers?: string[]
  /** The source limits it by rules that have no counterpart here, so its route must expose nothing. */
  guarded?: boolean
  /** The source does not serve it alone at `/mcp/<id>`. */
  moved?: boolean
  /** What is not carried over, and what to do about it. */
  notes: string[]
}

/** Something that an import leaves behind. */
export interface Omission {
  about: string
  message: string
}

export const unusable = (id: string, problem: string): Target => ({ id, problem, notes: [] })

// Escaping can take an address past the longest that a route may have.
const normalUrl = httpUrl.transform((text) => new URL(text).href).pipe(httpUrl)

/** Checks an id and an address. */
export function targetAt(id: string, address: string, sse?: boolean): Target {
  const badId = serverId.safeParse(id).error?.issues[0]
  if (badId) return unusable(id, `its id is not a server id: ${badId.message}`)
  const bare = withoutQuery(address)
  if (bare.includes('$')) return unusable(id, 'its address holds a $VARIABLE; add it with the real address')
  const { data: url, error } = normalUrl.safeParse(bare)
  if (error) return unusable(id, `its address ${error.issues[0]?.message}`)
  const stated = sse === undefined ? undefined : sse ? 'sse' : 'http'
  const transport = stated === customaryTransport(url) ? undefined : stated
  const query =
    'the query of its address may hold a key and is left out; give a key to a credential with queryParameter, and add the rest again'
  return { id, url, ...(transport && { transport }), notes: bare === address ? [] : [query] }
}

/** One target for each id. Where two disagree, nothing says which of them its grants are meant for. */
export function distinct<Found extends Target>(targets: Found[], same = isEqual): (Found | Target)[] {
  // The prefix keeps ids such as `constructor` and `7` from meaning anything to an object.
  return Object.values(groupBy(targets, ({ id }) => `id ${id}`)).flatMap(([first, ...others]) => {
    if (!first) return []
    return others.every((other) => same(first, other))
      ? first
      : unusable(first.id, 'it is given more than once, with different settings; add the right one by hand')
  })
}
