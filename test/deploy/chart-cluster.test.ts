import { afterAll, beforeAll, expect, test } from 'vitest'
import {
  chart,
  helm,
  render,
  sampleGateways,
  sampleTargets,
  withIssuer,
  withTargets,
} from '../support/chart.ts'
import { kubeconfigFor } from '../support/chart-account.ts'
import { namespaceManifest, startCluster } from '../support/cluster.ts'
import { toolplane } from '../support/command.ts'
import { sharedPath, sharedTest } from '../support/shared.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

let cluster: Awaited<ReturnType<typeof startCluster>>

const read = async (...args: string[]) => JSON.parse(await cluster.kubectl(['get', '-o', 'json', ...args]))
const upgrade = (kubeconfig: string, values) =>
  helm(['upgrade', '--install', 'rel', chart, '--namespace', 'tools', '--kubeconfig', kubeconfig], values)

/** The apiserver warns of a pod that its namespace's Pod Security level would refuse. */
const validate = (objects: object[]) =>
  cluster.kubectl(
    [
      'apply',
      '--server-side',
      '--force-conflicts',
      '--dry-run=server',
      '--validate=strict',
      '--warnings-as-errors',
      '-f',
      '-',
    ],
    JSON.stringify({ apiVersion: 'v1', kind: 'List', items: objects }),
  )

async function runSecretsJob() {
  const [job] = (await read('jobs', '-n', 'tools')).items
  const { serviceAccountName, containers } = job.spec.template.spec
  const TOOLPLANE_KUBECONFIG = await kubeconfigFor(cluster, serviceAccountName)
  expect(await toolplane(containers[0].args, { TOOLPLANE_KUBECONFIG })).toMatchObject({ code: 0, stderr: '' })
  return (await read('secret', 'rel-secrets', '-n', 'tools')).data
}

beforeAll(async () => {
  cluster = await startCluster(await temporaryDirectory())
  await cluster.apply([namespaceManifest('tools')])
  await cluster.kubectl(['label', 'namespace', 'tools', 'pod-security.kubernetes.io/warn=restricted'])
}, 300_000)
afterAll(() => cluster?.stop())

test("static mode installs and upgrades with no CRDs and one namespace's rights", async () => {
  const metadata = { name: 'installer', namespace: 'tools' }
  const apiVersion = 'rbac.authorization.k8s.io/v1'
  await cluster.apply([
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    { apiVersion, kind: 'Role', metadata, rules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] },
    {
      apiVersion,
      kind: 'RoleBinding',
      metadata,
      roleRef: { kind: 'Role', name: 'installer' },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    },
  ])
  const installer = await kubeconfigFor(cluster, 'installer')
  await upgrade(installer, withIssuer)
  const values = { ...withIssuer, ...withTargets(sampleTargets), image: { tag: 'next' } }
  expect(await upgrade(installer, values)).toContain('REVISION: 2')
  expect((await read('crds')).items).toEqual([])
  expect(
    (await read('configmap', 'rel-agentgateway-static-config', '-n', 'tools')).data['config.yaml'],
  ).toContain('/mcp/docs')
  await validate((await render(values)).objects)
}, 300_000)

test('the Job makes every key that the pods read, once', async () => {
  const made = await runSecretsJob()
  const wanted = JSON.stringify((await render(withIssuer)).objects).matchAll(
    /"name":"rel-secrets","key":"(\w+)"/g,
  )
  expect(new Set(Object.keys(made))).toEqual(new Set([...wanted].map(([, key]) => key)))
  expect(await runSecretsJob()).toEqual(made)

  // As the Secret of an earlier release is.
  const withoutKey = '--patch={"data": {"NATS_PROBER_PASSWORD": null}}'
  await cluster.kubectl(['patch', 'secret', 'rel-secrets', '-n', 'tools', '--type=merge', withoutKey])
  expect(await runSecretsJob()).toEqual({ ...made, NATS_PROBER_PASSWORD: expect.stringMatching(/.{64}/) })
})

sharedTest(
  'gateway-api mode passes strict validation, and a release can move to it',
  async () => {
    await cluster.installCrds(
      ...['gateway-api', 'agentgateway', 'agentic-layer'].map((name) => sharedPath(`oracles/crds/${name}`)),
    )
    const targets = withTargets(sampleTargets, { routingMode: 'gateway-api' })
    for (const gateway of Object.values(sampleGateways))
      await validate((await render({ ...gateway, ...targets })).objects)
    await upgrade(await kubeconfigFor(cluster, 'installer'), { ...withIssuer, ...targets })
    const routes = (await read('httproutes', '-n', 'tools')).items.map(({ metadata }) => metadata.name)
    expect(routes).toHaveLength(7)
    expect(routes).toContainEqual(expect.stringMatching(/-toolsets$/))
  },
  300_000,
)

sharedTest('with the operator, the Job gives its gateways their own part of the Secret', async () => {
  const { objects } = await render({ ...withIssuer, operator: { enabled: true, crds: true } })
  await validate(objects)
  await cluster.kubectl(['delete', 'jobs', '--all', '-n', 'tools'])
  await cluster.apply(objects.filter(({ metadata }) => metadata.name.startsWith('rel-make-secrets')))
  // As the Secret of an earlier release is.
  await cluster.kubectl([
    'create',
    'secret',
    'generic',
    'rel-gateway',
    '-n',
    'tool-gateway',
    '--from-literal=NATS_USER=gateway',
  ])
  const { SESSION_KEY, NATS_GATEWAY_PASSWORD, TOOLPLANE_BROKER_SECRET } = await runSecretsJob()
  expect((await read('secret', 'rel-gateway', '-n', 'tool-gateway')).data).toEqual({
    SESSION_KEY,
    TOOLPLANE_BROKER_SECRET,
    NATS_PASSWORD: NATS_GATEWAY_PASSWORD,
    NATS_USER: btoa('gateway'),
  })
})
