import { nameFor } from '@toolplane/importers'
import Ajv from 'ajv/dist/2020.js'
import { expect, test } from 'vitest'
import {
  chart,
  helm,
  render,
  renderText,
  sampleGateways,
  sampleTargets,
  toolGateway,
  withIssuer,
  withTargets,
} from '../support/chart.ts'
import { expectAgentsConfig, expectPublishersObjects } from '../support/chart-output.ts'
import { route } from '../support/manifests.ts'
import { readSharedJson, sharedTest } from '../support/shared.ts'

const targets = (rest = {}) => withTargets(sampleTargets, { knowledgeBaseTarget: { enabled: true }, ...rest })
const ids = ['123', 'Jira_Cloud.v2', 'docs', 'github', 'knowledge-base', 'old', 'wiki']
const everything = { ...withIssuer, ...targets(), operator: { enabled: true, crds: true }, caConfigMap: 'ca' }

test.for(['static', 'gateway-api'])('helm lint passes in %s mode', async (routingMode) => {
  expect(await helm(['lint', '--strict', chart], { ...everything, ...targets({ routingMode }) })).toContain(
    '0 chart(s) failed',
  )
})

test.for(Object.keys(sampleGateways))(
  'with %s, the ConfigMap is what the agent would render',
  async (name) => {
    const release = await render({ ...sampleGateways[name], ...targets() })
    expect(release.routeTable().routes.map(({ serverId }) => serverId)).toEqual(ids)
    expectAgentsConfig(release)
  },
)

test.for(Object.keys(sampleGateways))(
  'with %s, the Gateway API objects are what the publisher would write',
  async (name) => {
    const release = await render({ ...sampleGateways[name], ...targets({ routingMode: 'gateway-api' }) })
    expect(release.routeTable().routes.map(({ serverId }) => serverId)).toEqual(ids)
    expectPublishersObjects(release)
  },
)

test("bearers go to the release's namespace and its targets, and each credential header to its target", async () => {
  const manifests = ['tools', 'team-a', 'tool-gateway'].map((namespace) =>
    route(`in-${namespace}`, `http://other.${namespace}.svc.cluster.local/mcp`),
  )
  const { routes, access } = (await render({ ...withIssuer, ...targets(), manifests })).routeTable()
  expect(routes.filter(({ forwardBearer }) => forwardBearer).map(({ name }) => name)).toEqual([
    'docs',
    'in-tools',
    'wiki',
  ])
  expect(
    routes.flatMap(({ name, forwardHeaders }) => (forwardHeaders ? [[name, ...forwardHeaders]] : [])),
  ).toEqual([
    ['github', 'x-caipe-provider-token'],
    ['knowledge-base', 'x-caipe-provider-token'],
    ['wiki', 'x-api-key', 'x-caipe-provider-token', 'x-wiki-login'],
  ])
  expect(access.callerHeaders).toEqual(['x-api-key', 'x-wiki-login'])
})

test("CAIPE's own servers get the provider token by name, as in an import", async () => {
  const given = ['jira', 'pagerduty', 'plain'].map((id) => ({ id, host: `${id}.tools.svc`, port: 8000 }))
  const { routes } = (await render({ ...withIssuer, ...withTargets(given) })).routeTable()
  expect(routes.map(({ forwardHeaders }) => forwardHeaders?.join())).toEqual([
    'x-caipe-provider-token',
    'x-caipe-provider-token',
    undefined,
  ])
})

sharedTest("the ConfigMap passes agentgateway's schema", async () => {
  const ajv = new Ajv({ strict: false, validateFormats: false })
  const validate = ajv.compile(readSharedJson('oracles/agentgateway/config.schema.json'))
  for (const values of [
    withIssuer,
    ...Object.values(sampleGateways).map((one) => ({ ...one, ...targets() })),
  ])
    expect(validate(JSON.parse((await render(values)).proxyFile())), ajv.errorsText(validate.errors)).toBe(
      true,
    )
})

test("CAIPE's jwtAuth values give the same release as `auth`", async () => {
  const caipe = targets({
    static: { jwtAuth: { enabled: true, ...withIssuer.auth } },
    extAuth: { enabled: false },
  })
  expect(await renderText(caipe)).toBe(await renderText({ ...withIssuer, ...targets() }))
})

test("a target's route is named as the import names it", async () => {
  const given = [
    'plain',
    'Jira_Cloud.v2',
    'jira-cloud-v2',
    'a.b',
    'dash-',
    'x'.repeat(63),
    `${'y'.repeat(49)}_${'z'.repeat(30)}`,
  ]
  const release = await render({
    ...withIssuer,
    ...withTargets(given.map((id) => ({ id, host: 'a.tools.svc', port: 80 }))),
  })
  expect(
    release
      .routeTable()
      .routes.map(({ name }) => name)
      .sort(),
  ).toEqual(given.map(nameFor).sort())
})

test('values reach the settings of the route service and the operator', async () => {
  const release = await render({
    ...everything,
    api: {
      consoleClientId: 'console',
      consoleScopes: 'openid a',
      consoleParameters: 'a=1&b=2',
      consoleClientSecret: { name: 'google' },
    },
    decisionRetentionDays: 0,
    webhooks: { existingSecret: { name: 'siem' } },
    caipe: { targetsUrl: 'http://ui.tools.svc/targets', pollSeconds: 30, existingSecret: { name: 'caipe' } },
  })
  const envOf = (name) =>
    Object.fromEntries(
      release
        .one('Deployment', name)
        .spec.template.spec.containers[0].env.map((one) => [one.name, one.value ?? one.valueFrom]),
    )
  expect(envOf('route-service')).toMatchObject({
    TOOLPLANE_CAIPE_GATEWAY: toolGateway,
    TOOLPLANE_CAIPE_POLL_SECONDS: '30',
    TOOLPLANE_CONSOLE_CLIENT_ID: 'console',
    TOOLPLANE_CONSOLE_SCOPES: 'openid a',
    TOOLPLANE_CONSOLE_PARAMETERS: 'a=1&b=2',
    TOOLPLANE_CONSOLE_CLIENT_SECRET: { secretKeyRef: { name: 'google', key: 'clientSecret' } },
    OPENFGA_URL: 'http://rel-openfga.tools.svc.cluster.local:8080',
    OPENFGA_STORE_NAME: 'toolplane',
    OPENFGA_TOKEN: { secretKeyRef: { key: 'OPENFGA_TOKEN' } },
  })
  expect(envOf('decision-logger').TOOLPLANE_DECISION_RETENTION_DAYS).toBe('0')
  const secretsOf = (name) => Object.values(envOf(name)).flatMap((value) => value.secretKeyRef?.key ?? [])
  expect(secretsOf('catalog-prober')).toEqual(['NATS_PROBER_PASSWORD'])
  expect(secretsOf('decision-logger')).toEqual([
    'POSTGRES_TOOLPLANE_PASSWORD',
    'NATS_CONTROL_PASSWORD',
    'TOOLPLANE_WEBHOOKS',
  ])
  expect(envOf('operator').TOOLPLANE_GATEWAY_CA_CONFIGMAP).toBe('ca')
})

test('two renders are the same bytes, and hold no Secret', async () => {
  const text = await renderText(everything)
  expect(await renderText(everything)).toBe(text)
  expect(text).not.toMatch(/^kind: Secret$/m)
  expect(text).toMatch(/^kind: CustomResourceDefinition$/m)
})

test('with the gateway off, neither mode renders anything of it', async () => {
  const off = (routingMode) => renderText({ ...withIssuer, ...targets({ enabled: false, routingMode }) })
  expect(await off('gateway-api')).toBe(await off('static'))
  expect(await off('static')).not.toContain('agentgateway')
})

test('only gateways may reach the bridge, and no store is open to all', async () => {
  const release = await render(everything)
  const [rule, ...others] = release.one('NetworkPolicy', 'authz-bridge').spec.ingress
  expect(others).toEqual([])
  expect(rule.from).toEqual([
    { podSelector: release.one('Deployment', 'agentgateway').spec.selector },
    {
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'tool-gateway' } },
      podSelector: { matchLabels: { 'app.kubernetes.io/name': 'toolplane-gateway' } },
    },
  ])
  for (const store of ['postgres', 'nats', 'openfga'])
    expect(release.one('NetworkPolicy', store).spec.ingress.map(({ from }) => from.length > 0)).toEqual([
      true,
    ])
  const admitting = (pod) =>
    release
      .all('NetworkPolicy')
      .flatMap(({ metadata, spec }) => (JSON.stringify(spec.ingress).includes(pod) ? metadata.name : []))
      .sort()
  expect(admitting('catalog-prober')).toEqual(['rel-nats'])
  expect(admitting('decision-logger')).toEqual(['rel-nats', 'rel-postgres'])
  expect(release.one('NetworkPolicy', 'catalog-prober').spec.ingress).toBeNull()
  const alone = await render({ ...withIssuer, ...targets({ enabled: false }) })
  expect(alone.one('NetworkPolicy', 'authz-bridge').spec.ingress).toBeNull()
})

test("with the user's own stores, none is rendered and the database's URL stays in the Secret", async () => {
  const release = await render({
    ...withIssuer,
    secrets: { existingSecret: 'mine' },
    postgres: { enabled: false },
    nats: { url: 'tls://nats.example.com:4222' },
    openfga: { url: 'https://fga.example.com' },
  })
  expect([
    ...release.all('StatefulSet'),
    ...release.all('Job'),
    release.one('Deployment', 'openfga'),
  ]).toEqual([undefined])
  expect(release.one('Deployment', 'tuple-syncer').spec.template.spec.containers[0].env).toEqual(
    expect.arrayContaining([
      { name: 'DATABASE_URL', valueFrom: { secretKeyRef: { name: 'mine', key: 'DATABASE_URL' } } },
      { name: 'NATS_URL', value: 'tls://nats.example.com:4222' },
      { name: 'OPENFGA_URL', value: 'https://fga.example.com' },
    ]),
  )
})

const target = (fields, rest?) => ({
  ...withIssuer,
  ...withTargets([{ id: 'a', host: 'a.tools.svc', port: 80, ...fields }], rest),
})

test.for([
  [/auth\.issuer.*auth\.mode=none/, {}],
  [/jwksUrl must be set/, { auth: { issuer: 'https://idp.example.com' } }],
  [/must not hold api\.audience/, { auth: { ...withIssuer.auth, audiences: ['toolplane-api'] } }],
  [/routingMode/, target({}, { routingMode: 'dynamic' })],
  [/toolFliter/, target({ toolFliter: {} })],
  [/extraMcpTargets.0.id/, target({ id: 'a"\nb' })],
  [/extraMcpTargets.0.path/, target({ path: '/a/../b' })],
  [/must be a host name/, target({ host: '127.1' })],
  [/pathPrefix can only be/, target({ pathPrefix: '/other' })],
  [
    /two targets have the id knowledge-base/,
    target({ id: 'knowledge-base' }, { knowledgeBaseTarget: { enabled: true } }),
  ],
  [
    /set decisionRetentionDays/,
    { ...withIssuer, routeService: { env: { TOOLPLANE_DECISION_RETENTION_DAYS: 0 } } },
  ],
  [/needs its credentials/, { ...withIssuer, nats: { url: 'nats://mine:4222' } }],
  [
    /own Secret/,
    { ...withIssuer, gateway: { policy: { credentials: [{ secret: { name: 'rel-secrets' } }] } } },
  ],
  [
    /must not hold the release's namespace/,
    { ...withIssuer, operator: { enabled: true, gatewayNamespaces: ['tools'] } },
  ],
])('the install stops with %s', async ([message, values]) => {
  await expect(renderText(values)).rejects.toThrow(message)
})

test("only the containers that check tokens get one for the cluster's keys, and only when an issuer needs it", async () => {
  const cluster = {
    name: 'cluster',
    issuer: 'https://kubernetes.default.svc',
    audiences: ['a'],
    inCluster: true,
  }
  const withKeys = ({ all }) =>
    all('Deployment').flatMap(
      ({
        spec: {
          template: { spec },
        },
      }) =>
        [...(spec.initContainers ?? []), ...spec.containers]
          .filter(({ volumeMounts = [] }) => volumeMounts.some(({ name }) => name === 'cluster-keys'))
          .map(({ name }) =>
            spec.volumes.some((volume) => volume.name === 'cluster-keys') ? name : `${name} lacks it`,
          ),
    )
  expect(withKeys(await render(withIssuer))).toEqual([])
  const release = await render({ ...withIssuer, api: { issuers: [cluster] }, admins: ['group@cluster:ops'] })
  expect(withKeys(release).sort()).toEqual([
    'gateway-agent',
    'route-service',
    'token-broker',
    'toolset-server',
  ])
  expect(release.one('Deployment', 'route-service').spec.template.spec.containers[0].env).toContainEqual({
    name: 'TOOLPLANE_API_ISSUERS',
    value: expect.stringContaining('"inCluster":true'),
  })
})
