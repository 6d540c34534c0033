import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { startChild } from '@toolplane/dev-env/child'
import { agenticLayerApi } from '@toolplane/model'
import { agenticLayerCrds, classFile, crdDirectory, startCluster } from '../test/support/cluster.ts'
import type { Run, Section } from './section.ts'
import { type Cluster, routeLoad } from './support/route-load.ts'
import { residentMemory, startService } from './support/service-process.ts'
import { until } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const mostRoutes = 1000

/** The reference operator, with every listener off. It runs as our operator's account, whose calls are counted. */
async function startPeer(cluster: Cluster, binary: string) {
  const crds = ['agentgateway', 'gateway-api'].map((name) => join(dirname(agenticLayerCrds), name))
  await cluster.installCrds(...crds)
  const rights = ['--clusterrole=cluster-admin', '--serviceaccount=toolplane:operator']
  await cluster.kubectl(['create', 'clusterrolebinding', 'peer', ...rights])
  const controller = 'runtime.agentic-layer.ai/tool-gateway-agentgateway-controller'
  await cluster.apply([
    {
      apiVersion: agenticLayerApi,
      kind: 'ToolGatewayClass',
      metadata: { name: 'peer' },
      spec: { controller },
    },
    manifest('ToolGateway', 'tool-gateway', 'peer', { toolGatewayClassName: 'peer' }),
  ])
  const flags = [
    `--kubeconfig=${await cluster.kubeconfigOf('operator')}`,
    '--health-probe-bind-address=0',
    '--metrics-bind-address=0',
    '--zap-devel=false',
    '--zap-log-level=error',
  ]
  return startChild(binary, flags, { env: {} })
}

async function measure(
  { scale, options, report, emptyInstallation }: Run,
  teardown: Teardown,
): Promise<void> {
  const { dir, environment, apiUrl, client, upstream } = teardown.keep(await emptyInstallation())
  const cluster = teardown.keep(await startCluster(dir))
  await cluster.installCrds(agenticLayerCrds, crdDirectory)
  await cluster.kubectl(['apply', '-f', classFile])

  const count = Math.min(Math.round(scale * 5000), mostRoutes)
  const load = routeLoad(cluster, count, upstream.url)
  const floor = await load.floorSeconds()

  const start = async (name: string) => {
    const service = await startService(name, {
      ...environment,
      TOOLPLANE_KUBECONFIG: await cluster.kubeconfigOf(name),
      TOOLPLANE_API: apiUrl,
      TOOLPLANE_IMAGE: 'toolplane',
      TOOLPLANE_GATEWAY_NATS_URL: environment.NATS_URL,
    })
    await teardown.keep(service).ready()
    return { ...service, name }
  }
  const services = [await start('operator'), await start('status-writer')]
  const ours = await load.untilReady('default', services)

  const time = {
    work: `${count.toLocaleString('en')} ToolRoutes from creation to Ready`,
    value: ours.seconds,
    unit: 's',
  } as const
  const calls = { work: 'Apiserver calls per ToolRoute', value: ours.callsPerRoute, unit: '' } as const
  report({
    ...time,
    against: { name: 'creating them and patching each status once', value: floor },
    note: 'Ready means that the proxy serves them',
  })
  report({ ...calls, note: 'apart from leases' })
  for (const { name, pid } of services) {
    report({ work: `Memory of ${name}`, value: await residentMemory(pid), unit: 'MB' })
  }

  const binary = options['operator-peer']
  if (!binary) return
  // The rest of Toolplane would go on probing the routes, and take time from the peer.
  await load.clear()
  await until('the routes are gone', async () => (await client.list('ToolRoute')).items.length === 0)
  for (const service of services) await service.stop()
  const peer = teardown.keep(await startPeer(cluster, binary))
  const theirs = await load.untilReady('peer', [peer])
  const name = 'the reference operator'
  report({
    ...time,
    against: { name, value: theirs.seconds },
    note: 'its Ready means only that it has written objects for another controller',
  })
  report({ ...calls, against: { name, value: theirs.callsPerRoute }, note: 'until the last route is Ready' })
  report({ work: `Memory of ${name}`, value: await residentMemory(peer.pid), unit: 'MB' })
}

export const kubernetes: Section = {
  name: 'kubernetes',
  async run(run) {
    if (!existsSync(agenticLayerCrds)) return console.error(`kubernetes: skipped; needs ${agenticLayerCrds}`)
    const teardown = new Teardown()
    await measure(run, teardown).finally(teardown.stop)
  },
}
