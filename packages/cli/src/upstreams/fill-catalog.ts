import { setTimeout as sleep } from 'node:timers/promises'
import type { Client, Resource } from '@toolplane/client'
import { limits } from '@toolplane/model/schemaless'
import { hasStatus } from '../failure.ts'
import { whyNotReady } from '../readiness.ts'
import { withProgress } from '../terminal/progress.ts'
import { type WriteFlags, write } from '../writing.ts'

type Route = Resource<'ToolRoute'>

async function probe(client: Client, { metadata: { namespace, name } }: Route) {
  const deadline = performance.now() + limits.probeSeconds * 1000
  for (; ; await sleep(100)) {
    try {
      // What it finds may change what callers' lists hold.
      return await client.refreshTools(name, { namespace, wait: 'enforced' })
    } catch (error) {
      // A namespace has one refresh at a time.
      if (!hasStatus(error, 429) || performance.now() > deadline) return undefined
    }
  }
}

/** A probe may have switched its transport, which takes the gateway a moment. */
async function settled(client: Client, { metadata: { namespace, name } }: Route): Promise<Route> {
  const deadline = performance.now() + limits.probeSeconds * 1000
  for (; ; await sleep(100)) {
    const route = await client.get('ToolRoute', name, { namespace })
    if (!whyNotReady(route) || performance.now() > deadline) return route
  }
}

/**
 * Has a route that was just added probed, and moves it to the path that its upstream redirects to.
 * Gives lines on how that went. The route stands in any case.
 */
export async function fillCatalog(
  client: Client,
  added: Route,
  flags: WriteFlags,
): Promise<{ route: Route; lines: string[]; authorizationServer?: string }> {
  const ask = () => withProgress('Waiting for its tools', () => probe(client, added))
  const lines: string[] = []
  let found = await ask()
  const given = added.spec?.upstream.external?.url
  if (found?.path && given) {
    const { href: url } = Object.assign(new URL(given), { pathname: found.path })
    const moved = { ...added, spec: { ...added.spec, upstream: { external: { url } } } }
    await write(flags, (options) => client.put(moved, { ...options, ifRevision: added.metadata.revision }))
    lines.push(`Its upstream redirects, so the route leads to ${url}`)
    found = await ask()
  }
  if (found) lines.push(`Its catalog is ${found.listed ? 'filled' : 'not filled'}: ${found.message}.`)
  return { route: await settled(client, added), lines, authorizationServer: found?.authorizationServer }
}
