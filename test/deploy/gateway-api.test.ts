import { configPublisher } from '@toolplane/config-publisher'
import { pathOf } from '@toolplane/kube'
import { gatewayApiTypes } from '@toolplane/proxy-config/gateway-api'
import { afterAll, beforeAll, expect } from 'vitest'
import { documentsIn, render, toolGateway, withTargets } from '../support/chart.ts'
import { kubeconfigFor } from '../support/chart-account.ts'
import { namespaceManifest, startCluster } from '../support/cluster.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { manifest, route } from '../support/manifests.ts'
import { hasShared, sharedPath, sharedTest as test } from '../support/shared.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

const gateway = 'rel-agentgateway-proxy'
const routeKinds = ['AgentgatewayBackend', 'AgentgatewayPolicy', 'HTTPRoute']
let stack: Stack
let cluster: Awaited<ReturnType<typeof startCluster>>

const kube = (method, kind, name?, body?, subresource = '') =>
  cluster.admin.request(method, pathOf(gatewayApiTypes[kind], { namespace: 'tools', name }) + subresource, {
    body,
  })
const list = async (kind) => (await kube('GET', kind)).items
const routesAt = async (id) =>
  (await list('HTTPRoute')).filter(({ spec }) => spec.rules[0].matches[0].path.value === `/mcp/${id}`)
const nameOf = (id) => eventually(async () => (await routesAt(id))[0].metadata.name)
const gone = (kind, name) =>
  eventually(async () => !(await list(kind)).some(({ metadata }) => metadata.name === name))

// No test's resolver knows these hosts, so nothing is dialled.
const routeTo = (name, url = `http://${name}.example.com/mcp`) =>
  route(name, url, { toolGatewayRef: { name: 'rel-agentgateway', namespace: 'tool-gateway' } })

async function expectReady(name, reason) {
  const ready = (await stack.get('ToolRoute', name)).status.conditions.find(({ type }) => type === 'Ready')
  expect(ready).toMatchObject({ reason })
  return ready.message
}
const until = (name, reason) => eventually(() => expectReady(name, reason))

/** Writes the status that agentgateway's controller would. */
async function answer(kind, name, accepted = {}) {
  const { generation } = (await kube('GET', kind, name)).metadata
  const second = { Gateway: 'Programmed', HTTPRoute: 'ResolvedRefs', AgentgatewayPolicy: 'Attached' }[kind]
  const common = {
    status: 'True',
    message: '',
    observedGeneration: generation,
    lastTransitionTime: new Date().toISOString(),
  }
  const conditions = [
    { ...common, type: 'Accepted', reason: 'Valid', ...accepted },
    ...(second ? [{ ...common, type: second, reason: second }] : []),
  ]
  const under = (field) => [
    { [field]: { name: gateway }, controllerName: 'agentgateway.dev/agentgateway', conditions },
  ]
  const status = {
    HTTPRoute: { parents: under('parentRef') },
    AgentgatewayPolicy: { ancestors: under('ancestorRef') },
  }[kind]
  await kube('PATCH', kind, name, { status: status ?? { conditions } }, '/status')
}

/** The publisher writes its objects one by one, so this goes on answering, as a controller does. */
const acceptUntilServing = (name) =>
  eventually(async () => {
    for (const kind of Object.keys(gatewayApiTypes))
      for (const { metadata } of await list(kind)) await answer(kind, metadata.name)
    return expectReady(name, 'Serving')
  })

async function serve(name, url?) {
  await stack.client.apply([routeTo(name, url)])
  const objectName = await nameOf(name)
  await acceptUntilServing(name)
  return objectName
}

beforeAll(async () => {
  if (!hasShared) return
  stack = await startStack()
  cluster = stack.keep(await startCluster(await temporaryDirectory()))
  await cluster.installCrds(sharedPath('oracles/crds/gateway-api'), sharedPath('oracles/crds/agentgateway'))
  const issuer = stack.keep(await startIssuer())
  const targets = [{ id: 'docs', host: 'docs.example.com', port: 8000 }]
  const release = await render({
    auth: { issuer: issuer.url, jwksUrl: issuer.jwksUrl },
    gateway: { policy: { publicUrl: 'https://mcp.example.com', signIn: { scopes: ['tools'] } } },
    ...withTargets(targets, { routingMode: 'gateway-api' }),
  })
  await cluster.apply([namespaceManifest('tools'), ...release.objects])
  const { env } = release.one('Deployment', 'config-publisher').spec.template.spec.containers[0]
  await stack.services.configPublisher.stop()
  await stack.addService(configPublisher, {
    TOOLPLANE_GATEWAY_API: JSON.stringify({
      broker: { address: 'rel-token-broker:8090', secret: { name: 'broker', key: 'secret' } },
      ...JSON.parse(env.find(({ name }) => name === 'TOOLPLANE_GATEWAY_API').value),
    }),
    TOOLPLANE_KUBECONFIG: await kubeconfigFor(cluster, 'rel-config-publisher'),
  })
  await stack.client.apply(documentsIn(release.one('ConfigMap', 'manifests').data['manifests.yaml']))
  // The stack gives every gateway a local proxy, which would report beside the publisher.
  await eventually(() => stack.gateways.get(toolGateway).stop())
}, 400_000)
afterAll(() => stack?.stop())

test("the chart's route is Ready once the controller has accepted it, and says that this is all", async () => {
  // It fails for another cause until the publisher has read the cluster.
  await eventually(async () => expect(await until('docs', 'GatewayFailing')).toContain('has not accepted'))
  expect(await acceptUntilServing('docs')).toContain('all that is known')
  expect((await routesAt('docs')).map(({ metadata }) => metadata.generation)).toEqual([1])
  expect((await stack.get('ToolRoute', 'docs')).status.url).toBe(
    `http://${gateway}.tools.svc.cluster.local:8080/default/docs/mcp`,
  )
  expect((await kube('GET', 'HTTPRoute', `${gateway}-discovery`)).metadata.generation).toBe(1)
})

test("callers' own tokens are asked for by objects that the CRDs take, and status says what this mode lacks", async () => {
  const { spec } = await stack.get('GatewayPolicy', toolGateway)
  const allowed = { namespaces: ['default'], hosts: ['*.example.com'] }
  const allow = (tokenExchange) =>
    stack.client.apply(
      [
        manifest('GatewayPolicy', toolGateway, {
          ...spec,
          tokenExchange: {
            client: { id: 'gateway', secret: { name: 'idp' } },
            audiences: [{ name: 'orders', ...allowed }],
            ...tokenExchange,
          },
          authorizationServers: [{ name: 'vendor', issuer: 'https://login.example.com', ...allowed }],
        }),
      ],
      { takeOver: true },
    )
  const askedBy = async (id) =>
    (await kube('GET', 'AgentgatewayBackend', await nameOf(id))).spec.policies.auth.oauthTokenExchange
  await allow({})
  for (const mode of ['exchange', 'oauth'])
    await stack.client.apply([
      routeTo(mode, `https://${mode}.example.com/mcp`),
      manifest('RoutePolicy', mode, { upstreamAuth: { mode } }),
    ])
  expect(await until('exchange', 'UnsupportedInMode')).toContain('set tokenExchange.tokenUrl')

  const clientAuth = { clientId: 'gateway', secretRef: { name: 'idp', key: 'clientSecret' } }
  const grants = {
    'token-exchange': { audiences: ['orders'], requestedTokenType: 'AccessToken', clientAuth },
    'on-behalf-of': {
      grantType: 'JwtBearer',
      scopes: ['orders/.default'],
      clientAuth: { ...clientAuth, method: 'ClientSecretPost' },
    },
  }
  for (const [grant, asked] of Object.entries(grants)) {
    await allow({ grant, tokenUrl: 'https://idp.example.com/token' })
    await eventually(async () =>
      expect(await askedBy('exchange')).toMatchObject({ path: '/token', ...asked }),
    )
  }
  expect(await askedBy('oauth')).toMatchObject({
    backendRef: { name: 'rel-token-broker' },
    audiences: ['default/oauth'],
    clientAuth: { clientId: toolGateway },
  })
  expect(await acceptUntilServing('exchange')).toMatch(
    /error page reaches the caller.*audiences .* are not checked/,
  )
  expect(await acceptUntilServing('oauth')).toContain('error page reaches the caller')
  for (const { metadata } of await list('AgentgatewayBackend'))
    if (/-issuer$/.test(metadata.name)) expect(metadata.generation).toBe(1)

  for (const name of ['exchange', 'oauth']) await stack.client.delete('ToolRoute', name)
  await eventually(
    async () => !(await list('AgentgatewayBackend')).some(({ metadata }) => /-issuer$/.test(metadata.name)),
  )
})

test("the chart's Toolset is Ready while its HTTPRoute is accepted, and holds up no route", async () => {
  const name = `${gateway}-toolsets`
  const untilToolset = (reason) =>
    eventually(async () =>
      expect((await stack.get('Toolset', toolGateway)).status.conditions.at(-1)).toMatchObject({ reason }),
    )
  await untilToolset('Serving')
  for (const kind of ['AgentgatewayPolicy', 'HTTPRoute'])
    expect((await kube('GET', kind, name)).metadata.generation).toBe(1)
  await answer('HTTPRoute', name, { status: 'False', reason: 'NotAllowedByListeners' })
  await untilToolset('ToolsetsNotRouted')
  await until('docs', 'Serving')
  await kube('DELETE', 'HTTPRoute', name)
  await eventually(() => answer('HTTPRoute', name))
  await untilToolset('Serving')
})

test('a later route gets its policy before its HTTPRoute, and is enforced only when accepted', async () => {
  await expect(stack.client.apply([routeTo('wiki')], { wait: 'enforced', timeout: 1 })).rejects.toThrow(
    toolGateway,
  )
  const name = await nameOf('wiki')
  const versions = []
  for (const kind of routeKinds)
    versions.push(Number((await kube('GET', kind, name)).metadata.resourceVersion))
  expect(versions).toEqual(versions.toSorted((a, b) => a - b))
  await until('wiki', 'GatewayPending')
  await until('docs', 'Serving')
  await acceptUntilServing('wiki')
})

test('a partly valid policy makes its own route not Ready, and no other', async () => {
  const name = await serve('partly')
  await answer('AgentgatewayPolicy', name, { reason: 'PartiallyValid', message: 'bad CEL' })
  expect(await until('partly', 'ControllerRefused')).toContain('bad CEL')
  await until('wiki', 'Serving')
})

test('what is edited or deleted by hand is put back, the Gateway-wide policy too', async () => {
  for (const name of [await nameOf('wiki'), await nameOf('docs'), `${gateway}-ext-auth`]) {
    const { spec } = await kube('GET', 'AgentgatewayPolicy', name)
    const restored = () =>
      eventually(async () => expect((await kube('GET', 'AgentgatewayPolicy', name)).spec).toEqual(spec))
    await kube('PATCH', 'AgentgatewayPolicy', name, {
      spec: { traffic: { extAuth: { failureMode: 'FailOpen' } } },
    })
    await restored()
    await kube('DELETE', 'AgentgatewayPolicy', name)
    await restored()
  }
  await until('wiki', 'GatewayFailing')
  await acceptUntilServing('wiki')
})

test('a new upstream gets new objects, and a deleted route leaves none', async () => {
  const old = await serve('moving')
  await stack.client.apply([routeTo('moving', 'https://elsewhere.example.com/mcp')])
  for (const kind of routeKinds) await gone(kind, old)
  const name = await nameOf('moving')
  await stack.delete('ToolRoute', 'moving')
  expect(await routesAt('moving')).toEqual([])
  for (const kind of routeKinds) await gone(kind, name)
})

test("an object that is not Toolplane's is neither adopted nor deleted, and no HTTPRoute rests on it", async () => {
  const name = await serve('taken')
  await stack.delete('ToolRoute', 'taken')
  await gone('AgentgatewayPolicy', name)
  const spec = {
    targetRefs: [{ group: 'gateway.networking.k8s.io', kind: 'HTTPRoute', name }],
    traffic: { timeouts: { request: '1s' } },
  }
  const { apiVersion, kind } = gatewayApiTypes.AgentgatewayPolicy
  const theirs = await kube('POST', kind, undefined, { apiVersion, kind, metadata: { name }, spec })
  await stack.apply(routeTo('taken'))
  await until('taken', 'NameTaken')
  expect(await routesAt('taken')).toEqual([])
  await stack.delete('ToolRoute', 'taken')
  expect(await kube('GET', kind, name)).toEqual(theirs)
})

test('a route that asks for more than this mode can enforce is not served', async () => {
  const credentials = [{ name: 'key', file: 'key', namespaces: ['default'], hosts: ['*.example.com'] }]
  const { spec } = await stack.get('GatewayPolicy', toolGateway)
  await stack.apply(
    manifest('GatewayPolicy', toolGateway, { ...spec, credentials }),
    routeTo('keyed', 'https://keyed.example.com/mcp'),
    manifest('RoutePolicy', 'keyed', { upstreamAuth: { mode: 'credential', credential: 'key' } }),
    routeTo('numeric', 'http://192.0.2.1/mcp'),
  )
  expect(await until('keyed', 'UnsupportedInMode')).toContain('credential')
  expect(await until('numeric', 'UnsupportedInMode')).toContain('host name')
  expect([...(await routesAt('keyed')), ...(await routesAt('numeric'))]).toEqual([])
})

test("a route that the chart's stale HTTPRoute would shadow is not Ready", async () => {
  await stack.client.apply([routeTo('docs', 'http://moved.example.com/mcp')])
  expect(await until('docs', 'PathTaken')).toContain("the chart's values")
})
