import { expect, test } from 'vitest'
import { documentsIn, render, withIssuer, withTargets } from '../support/chart.ts'
import { expectAgentsConfig, expectPublishersObjects } from '../support/chart-output.ts'

const targets = [{ id: 'docs', host: 'docs.tools.svc', port: 80 }]
const releaseWith = (values, rest = {}) => render({ ...withIssuer, ...withTargets(targets, rest), ...values })
const toolsetsOf = (release) =>
  documentsIn(release.one('ConfigMap', 'manifests').data['manifests.yaml']).filter(
    ({ kind }) => kind === 'Toolset',
  )

test.for([
  [{}, [{ routes: ['tools/*', 'default/docs'], search: false }]],
  [{ routes: ['team-a/*'], search: true }, [{ routes: ['team-a/*'], search: true }]],
  [{ routes: [] }, [{ routes: [] }]],
  [{ enabled: false }, []],
])("gateway.toolset %j gives the gateway's own Toolset", async ([toolset, specs]) => {
  const metadata = { name: 'rel-agentgateway', namespace: 'tool-gateway' }
  expect(toolsetsOf(await releaseWith({ gateway: { toolset } }))).toMatchObject(
    specs.map((spec) => ({ metadata, spec })),
  )
})

test.for([
  ['static', expectAgentsConfig],
  ['gateway-api', expectPublishersObjects],
])(
  'with no toolset-server, %s mode routes none and needs no new password',
  async ([routingMode, expectServices]) => {
    const release = await releaseWith(
      { toolsetServer: { enabled: false }, operator: { enabled: true } },
      { routingMode },
    )
    expectServices(release)
    expect(toolsetsOf(release)).toEqual([])
    expect(JSON.stringify(release.objects)).not.toMatch(/"key":"NATS_TOOLSETS_PASSWORD"|rel-toolset-server/)
  },
)

test("only gateways may reach it, it may reach no store but NATS, and it holds no other service's secret", async () => {
  const release = await releaseWith({ operator: { enabled: true } }, { routingMode: 'gateway-api' })
  const [{ from }] = release.one('NetworkPolicy', 'authz-bridge').spec.ingress
  expect(release.one('NetworkPolicy', 'toolset-server').spec.ingress).toEqual([
    { ports: [{ port: 9200 }], from },
  ])
  const admitting = release
    .all('NetworkPolicy')
    .filter(({ spec }) => JSON.stringify(spec.ingress).includes('toolset-server'))
  expect(admitting.map(({ metadata }) => metadata.name)).toEqual(['rel-nats'])
  const envOf = (name) => release.one('Deployment', name).spec.template.spec.containers[0].env
  expect(envOf('toolset-server').flatMap(({ valueFrom }) => valueFrom?.secretKeyRef.key ?? [])).toEqual([
    'NATS_TOOLSETS_PASSWORD',
  ])
  expect(envOf('operator')).toContainEqual({
    name: 'TOOLPLANE_TOOLSET_ADDRESS',
    value: 'rel-toolset-server.tools.svc.cluster.local:9200',
  })
})
