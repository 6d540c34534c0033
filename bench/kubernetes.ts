import { existsSync } from 'node:fs'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { Informer, resourceTypes } from '@toolplane/kube'
import { createLogger } from '@toolplane/service-kit'
import { range } from 'es-toolkit'
import pMap from 'p-map'
import { agenticLayerCrds, classFile, crdDirectory, startCluster } from '../test/support/cluster.ts'
import type { Run, Section } from './section.ts'
import { residentMemory, startService } from './support/service-process.ts'
import { timed, until } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const concurrency = 16
const mostRoutes = 1000

async function measure({ scale, report, emptyInstallation }: Run, teardown: Teardown): Promise<void> {
  const { dir, environment, apiUrl, upstream } = teardown.keep(await emptyInstallation())
  const cluster = teardown.keep(await startCluster(dir))
  const { admin, path } = cluster
  await cluster.installCrds(agenticLayerCrds, crdDirectory)
  await cluster.kubectl(['apply', '-f', classFile])

  const count = Math.min(Math.round(scale * 5000), mostRoutes)
  const each = (work: (name: string) => Promise<unknown>, prefix: string) =>
    pMap(range(count), (index) => work(`${prefix}-${index}`), { concurrency })
  const create = (name: string) =>
    admin.request('POST', path('ToolRoute', 'default/'), {
      body: manifest('ToolRoute', 'default', name, {
        toolGatewayRef: { name: 'default', namespace: 'tool-gateway' },
        upstream: { external: { url: `${upstream.url}/${name}` } },
        toolFilter: { allow: ['get_*'], deny: ['*secret*'] },
      }),
    })

  const floorMs = await timed(() =>
    each(async (name) => {
      await create(name)
      const body = { status: { url: upstream.url } }
      await admin.request('PATCH', `${path('ToolRoute', `default/${name}`)}/status`, { body })
    }, 'floor'),
  )
  await admin.request('DELETE', path('ToolRoute', 'default/'), { idleMs: 600_000 })

  const start = async (name: string) => {
    const service = await startService(name, {
      ...environment,
      TOOLPLANE_KUBECONFIG: await cluster.kubeconfigOf(name),
      TOOLPLANE_API: apiUrl,
      TOOLPLANE_IMAGE: 'toolplane',
      TOOLPLANE_GATEWAY_NATS_URL: environment.NATS_URL,
    })
    await teardown.keep(service).ready()
    return { name, pid: service.pid }
  }
  const services = [await start('operator'), await start('status-writer')]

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
  teardown.keep(watch)
  await create('first')
  await until('the first route is Ready', async () => ready.size === 1)

  const callsBefore = (await cluster.calls()).length
  const readyMs = await timed(async () => {
    await each(create, 'route')
    await until('every route is Ready', async () => ready.size > count)
  })
  report({
    work: `${count.toLocaleString('en')} ToolRoutes from creation to Ready`,
    value: readyMs / 1000,
    unit: 's',
    against: { name: 'creating them and patching each status once', value: floorMs / 1000 },
    note: 'Ready means that the proxy serves them',
  })
  const calls = (await cluster.calls()).length - callsBefore
  report({ work: 'Apiserver calls per ToolRoute', value: calls / count, unit: '', note: 'apart from leases' })
  for (const { name, pid } of services) {
    report({ work: `Memory of ${name}`, value: await residentMemory(pid), unit: 'MB' })
  }
}

export const kubernetes: Section = {
  name: 'kubernetes',
  async run(run) {
    if (!existsSync(agenticLayerCrds)) return console.error(`kubernetes: skipped; needs ${agenticLayerCrds}`)
    const teardown = new Teardown()
    await measure(run, teardown).finally(teardown.stop)
  },
}
