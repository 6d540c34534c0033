import { setTimeout as sleep } from 'node:timers/promises'
import { Informer, KubeClient, pathOf, resourceTypes, writeStatus } from '@toolplane/kube'
import { kubeLeaseStore } from '@toolplane/kube/lease-store'
import { operator } from '@toolplane/operator'
import { whileLeading } from '@toolplane/service-kit'
import { statusWriter } from '@toolplane/status-writer'
import { afterAll, beforeAll, expect } from 'vitest'
import { agenticLayerCrds, classFile, crdDirectory } from '../support/cluster.ts'
import { on, openGateway, startClusterStack, toolsAt } from '../support/cluster-stack.ts'
import { spawnDev, toolplane } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { manifest, team } from '../support/manifests.ts'
import { hasShared, sharedTest as test } from '../support/shared.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

let kube
beforeAll(async () => {
  if (hasShared) kube = await startClusterStack({ crds: false })
}, 300_000)
afterAll(() => kube?.stop())

const gone = (kind, key) => eventually(async () => !(await kube.isStored(kind, key)), 60_000)

test('missing CRDs are reported and waited for, and objects converge in the least helpful order', async () => {
  await eventually(() => expect(kube.operator.running.unready()).toMatch(/CRD of Tool.* is not installed/))
  await kube.installCrds(agenticLayerCrds)
  await eventually(() => !kube.operator.running.unready())
  const [policy, gateway] = openGateway('gw')
  await kube.apply([
    manifest('ToolRoute', 'first', { ...on('gw'), upstream: { toolServerRef: { name: 'docs' } } }),
  ])
  await kube.apply([gateway])
  await kube.kubectl(['apply', '-f', classFile])
  await kube.until('ToolRoute', 'default/first', 'UpstreamUnresolved')
  await kube.apply([manifest('ToolServer', 'docs', { image: 'server' })])
  await kube.patch('ToolServer', 'default/docs', { status: { url: kube.upstream.url } }, '/status')
  await kube.installCrds(crdDirectory)
  await kube.apply([policy])
  await kube.until('GatewayPolicy', 'tool-gateway/gw')
  const { status } = await kube.until('ToolRoute', 'default/first')
  expect(await toolsAt(status.url)).toContain('get_doc')
}, 240_000)

test('deletions while the operator is down are found, but never from a list that fails', async () => {
  await kube.apply([team('kept', []), team('dropped', []), kube.routeOn('gw', 'dropped')])
  await kube.until('ToolRoute', 'default/dropped')
  await kube.until('Team', 'dropped', 'Enforced')
  await kube.operator.stop()
  await kube.remove('ToolRoute', 'default/dropped')
  await kube.remove('Team', 'dropped')

  const role = await kube.kubectl(['get', 'clusterrole', 'toolplane-operator', '-o', 'jsonpath={.rules}'])
  const setRules = (rules) =>
    kube.kubectl(['patch', 'clusterrole', 'toolplane-operator', '--type=merge', '-p', `{"rules":${rules}}`])
  await setRules(role.replace('"teams",', ''))
  // The apiserver takes a moment to act on a changed role.
  const mayList = ['auth', 'can-i', 'list', 'teams', '--as=system:serviceaccount:toolplane:operator']
  await eventually(() => expect(kube.kubectl(mayList)).rejects.toMatchObject({ stdout: 'no\n' }))
  await kube.operator.start()
  await eventually(
    async () =>
      (await kube.calls()).filter(({ resource, code }) => resource === 'teams' && code === 403).length > 5,
  )
  expect(kube.operator.running.unready()).toContain('cannot follow teams')
  expect(await kube.isStored('Team', 'kept')).toBe(true)

  await setRules(role)
  await gone('Team', 'dropped')
  await gone('ToolRoute', 'dropped')
  expect((await kube.stack.get('Team', 'kept')).metadata.generation).toBe(1)
})

test('a re-created route gets nothing of the status of the old one', async () => {
  await kube.apply([kube.routeOn('gw', 'twice'), kube.routeOn('gw', 'witness')])
  const old = await kube.until('ToolRoute', 'default/twice')
  await kube.until('ToolRoute', 'default/witness')
  await kube.operator.stop()
  await kube.remove('ToolRoute', 'default/twice')
  await kube.apply([kube.routeOn('gw', 'twice', { toolFilter: { allow: ['get_doc'] } })])
  // The writer repairs this only after it has seen the new route.
  await kube.patch('ToolRoute', 'default/witness', { status: null }, '/status')
  await kube.until('ToolRoute', 'default/witness')
  const term = { client: kube.admin, log: testLog, assertLeading() {} }
  await expect(
    writeStatus(term, resourceTypes.ToolRoute, old, { url: 'http://late', conditions: [] }),
  ).rejects.toThrow('409')
  expect((await kube.read('ToolRoute', 'default/twice')).status).toBeUndefined()

  await kube.operator.start()
  expect(await toolsAt((await kube.until('ToolRoute', 'default/twice')).status.url)).toEqual(['get_doc'])
})

test('a deletion meant for an earlier object of the same name is refused', async () => {
  await kube.apply([team('successor', [])])
  const { metadata } = await kube.read('Team', 'successor')
  const remove = (uid) =>
    kube.admin.request('DELETE', pathOf(resourceTypes.Team, metadata), { body: { preconditions: { uid } } })
  await expect(remove('earlier')).rejects.toMatchObject({ status: 409 })
  await remove(metadata.uid)
  await gone('Team', 'successor')
})

test('a watch that has expired is followed by a new list', async () => {
  const client = new KubeClient(kube.kubeconfig, 'test')
  const open = client.open.bind(client)
  let expired = false
  client.open = async (method, path, options) => {
    if (expired || !options.query.watch) return open(method, path, options)
    expired = true
    await kube.remove('Team', 'kept')
    await kube.apply([team('newer', [])])
    return open(method, path, { ...options, query: { ...options.query, resourceVersion: '1' } })
  }
  const informer = new Informer({
    client,
    log: testLog,
    type: resourceTypes.Team,
    keep: () => true,
    onChange() {},
  })
  await eventually(() => expect([...informer.objects.keys()]).toEqual(['newer']))
  expect(informer.failed).toBe(true)
  await informer.stop()
  client.close()
})

test("a standby takes a silent leader's Lease, but not while that leader still counts on it", async () => {
  const terms = []
  let silent = false
  function contend(isSilent) {
    const store = kubeLeaseStore(kube.admin, 'default')
    const hold = (...given) => (isSilent() ? Promise.reject(new Error('silent')) : store.hold(...given))
    return kube.stack.keep(
      whileLeading({ leases: { ...store, hold }, name: 'contested', log: testLog }, (term) => {
        terms.push({ term, earlierMs: terms[0]?.term.remainingMs() })
        return { unready: () => undefined, stop: async () => {} }
      }),
    )
  }
  const leader = contend(() => silent)
  await eventually(() => terms.length === 1)
  const standby = contend(() => false)
  silent = true
  await eventually(() => terms.length === 2)
  expect(terms[1].term.epoch).toBe(terms[0].term.epoch + 1)
  expect(terms[1].earlierMs).toBeLessThanOrEqual(0)
  const { spec } = await kube.read('Lease', 'default/contested')
  expect(spec.leaseDurationSeconds).toBe(4)
  await Promise.all([leader.stop(), standby.stop()])
})

test('routes serve while the apiserver is down, and changes flow again after it and NATS restart', async () => {
  const { status } = await kube.read('ToolRoute', 'default/first')
  await kube.apiserver.stop()
  await kube.stack.servers.nats.start()
  await eventually(() => !!kube.operator.running.unready())
  expect(await toolsAt(status.url)).toContain('get_doc')
  await kube.apiserver.start()
  await eventually(() => kube.apply([kube.routeOn('gw', 'afterwards')]))
  await kube.remove('ToolRoute', 'default/twice')
  await kube.until('ToolRoute', 'default/afterwards')
  await gone('ToolRoute', 'twice')
}, 240_000)

test('a settled cluster sees no writes for a minute while others stand by, and `dev --kubeconfig` then takes over', async () => {
  const standing = [await kube.add(operator), await kube.add(statusWriter)]
  // The leaders may still be listing again after the apiserver's restart.
  const replicas = [...standing, kube.operator, kube.statusWriter]
  await eventually(() => replicas.every(({ running }) => !running.unready()))
  // After the restarts, a catalog or a status may still be on its way.
  for (const key of ['default/first', 'default/witness', 'default/afterwards']) {
    await eventually(async () => !!(await kube.stack.get('ToolRoute', key)).status.tools)
    await kube.until('ToolRoute', key)
  }
  await kube.until('ToolGateway', 'tool-gateway/gw')
  await kube.until('GatewayPolicy', 'tool-gateway/gw')
  const before = (await kube.calls()).length
  const { revision } = await kube.stack.apply(team('marker', []))
  // The minute is spent on what need not wait for it.
  const minute = sleep(62_000)
  const unasked = { KUBECONFIG: kube.kubeconfig, NATS_URL: kube.stack.endpoints.nats }
  expect((await toolplane(['serve', 'status-writer'], unasked)).stderr).toContain(
    'TOOLPLANE_KUBECONFIG: must be set',
  )
  const flags = ['--port', '0', '--no-demo', '--kubeconfig', kube.kubeconfig]
  const dev = kube.stack.keep(
    await spawnDev(await temporaryDirectory(), flags, { TOOLPLANE_LEASE_NAMESPACE: 'toolplane' }),
  )
  await minute
  const since = (await kube.calls()).slice(before)
  expect(since.filter(({ verb }) => verb !== 'watch')).toEqual([])
  expect((await kube.stack.apply(team('marker', []))).revision).toBe(revision)

  for (const replica of replicas) await replica.stop()
  await kube.apply([kube.routeOn('gw', 'in-dev')])
  expect(await toolsAt((await kube.until('ToolRoute', 'default/in-dev')).status.url)).toContain('get_doc')
  expect(await dev.stop()).toBe(0)
}, 300_000)
