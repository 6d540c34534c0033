import { randomUUID } from 'node:crypto'
import type { ProxyRoute } from '@toolplane/proxy-config'
import { LRUCache } from 'lru-cache'
import { z } from 'zod'
import { mcpRefusal } from './refusal.ts'
import type { Upstream } from './upstream.ts'

const sessionId = z.uuid()

// A route's name holds its fingerprint, so a change of upstream or credentials ends its sessions.
const keyOf = (route: ProxyRoute, id: string): string => `${route.namespace}/${route.name}/${id}`

export class Sessions {
  readonly #upstreams = new LRUCache<string, Upstream>({
    max: 100_000,
    ttl: 30 * 60_000,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: (upstream) => upstream.close(),
  })

  add(route: ProxyRoute, upstream: Upstream): string {
    const id = randomUUID()
    this.#upstreams.set(keyOf(route, id), upstream)
    return id
  }

  get(route: ProxyRoute, id: string): Upstream {
    const upstream = this.#upstreams.get(keyOf(route, id))
    if (upstream) return upstream
    throw sessionId.safeParse(id).success
      ? mcpRefusal(404, 'session not found')
      : mcpRefusal(400, 'invalid session ID header')
  }

  /** Ends the session, and gives its upstream if there was one. */
  take(route: ProxyRoute, id: string): Upstream | undefined {
    const upstream = this.#upstreams.peek(keyOf(route, id))
    this.#upstreams.delete(keyOf(route, id))
    return upstream
  }

  clear(): void {
    this.#upstreams.clear()
  }
}
