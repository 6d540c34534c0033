import type { Child } from '@toolplane/dev-env/child'
import { Informer, resourceTypes } from '@toolplane/kube'
import { createLogger } from '@toolplane/service-kit'
import { range } from 'es-toolkit'
import pMap from 'p-map'
import type { startCluster } from '../../test/support/cluster.ts'
import { timed, until } from './timing.ts'
import { manifest } from './workload.ts'

export type Cluster = Awaited<ReturnType<typeof startCluster>>

const concurrency = 16

/** Creates `count` filtered ToolRoutes, in the same way whoever is to serve them. */
export function routeLoad({ admin, path, calls }: Cluster, count: number, upstreamUrl: string) {
  const each = (work: (name: string) => Promise<unknown>) =>
    pMap(range(count), (index) => work(`route-${index}`), { concurrency })
  const create = (gateway: string, name: string) =>
    admin.request('POST', path('ToolRoute', 'default/'), {
      body: manifest('ToolRoute', 'default', name, {
        toolGatewayRef: { name: gateway, namespace: 'tool-gateway' },
        upstream: { external: { url: `${upstreamUrl}/${name}` } },
        toolFilter: { allow: ['get_*'], deny: ['*secret*'] },
      }),
    })
  const clear = () => admin.request('DELETE', path('ToolRoute', 'default/'), { idleMs: 600_000 })

  async function floorSeconds(): Promise<number> {
    // The apiserver is slow to take a new kind's first object.
    await create('default', 'first')
    const ms = await timed(() =>
      each(async (name) => {
        await create('default', name)
        const body = { status: { url: upstreamUrl } }
        await admin.request('PATCH', `${path('ToolRoute', `default/${name}`)}/status`, { body })
      }),
    )
    await clear()
    return ms / 1000
  }

  /** One route goes first and is not timed, so that starting up does not count. */
  async function untilReady(gateway: string, controllers: Child[]) {
    const ready = new Set<string>()
    const watch = new Informer<{ isReady?: boolean }>({
      client: admin,
      log: createLogger('warn'),
      type: resourceTypes.ToolRoute,
      keep: ({ status }) => ({
        isReady: status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True'),
      }),
      onChange: (key, _, after) => after?.isReady && ready.add(key),
    })
    async function reach(size: number): Promise<void> {
      const ending = () => controllers.map((child) => child.ending()).find(Boolean)
      await until(`${size} routes are Ready`, async () => ready.size === size || ending())
      if (ending()) throw new Error(ending())
    }
    try {
      await create(gateway, 'first')
      await reach(1)
      const before = (await calls()).length
      const ms = await timed(async () => {
        await each((name) => create(gateway, name))
        await reach(count + 1)
      })
      return { seconds: ms / 1000, callsPerRoute: ((await calls()).length - before) / count }
    } finally {
      await watch.stop()
    }
  }

  return { clear, floorSeconds, untilReady }
}
