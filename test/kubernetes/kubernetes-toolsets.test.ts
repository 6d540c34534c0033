import { operator } from '@toolplane/operator'
import { afterAll, beforeAll, expect } from 'vitest'
import { namespaceManifest } from '../support/cluster.ts'
import {
  conditionOf,
  gatewayClass,
  on,
  openGateway,
  startClusterStack,
  toolsAt,
} from '../support/cluster-stack.ts'
import { eventually } from '../support/eventually.ts'
import { manifest } from '../support/manifests.ts'
import { hasShared, sharedTest as test } from '../support/shared.ts'

let kube
beforeAll(async () => {
  if (!hasShared) return
  kube = await startClusterStack()
  const routes = ['team-a/docs', 'team-b/merger'].map((key) =>
    kube.routeOn('gw', key, { toolFilter: { allow: ['get_doc'] } }),
  )
  await kube.apply([...['team-a', 'team-b'].map(namespaceManifest), ...openGateway('gw'), ...routes])
}, 300_000)
afterAll(() => kube?.stop())

const toolset = (key, routes, spec = on('gw')) => manifest('Toolset', key, { routes, ...spec })

test('a Toolset is served at its status.url, and its status follows its own namespace alone', async () => {
  await kube.apply([toolset('team-a/mine', ['*', 'wiki', 'team-b/*', 'team-c/*'])])
  const { status } = await kube.until('Toolset', 'team-a/mine')
  await eventually(async () =>
    expect(await toolsAt(status.url)).toEqual(['team-a_docs__get_doc', 'team-b_merger__get_doc']),
  )
  const resolution = (expected) =>
    eventually(async () =>
      expect(conditionOf(await kube.read('Toolset', 'team-a/mine'), 'ResolutionFailed')).toMatchObject(
        expected,
      ),
    )
  await resolution({
    message: 'no served route on its gateway matches team-a/wiki; it holds team-a/docs in team-a',
  })
  await kube.apply([kube.routeOn('gw', 'team-a/wiki')])
  await resolution({ status: 'False', message: 'it holds team-a/docs, team-a/wiki in team-a' })
})

test("a gateway's allowedNamespaces binds it, and takes its URL away", async () => {
  const allow = (allowedNamespaces) =>
    kube.patch('GatewayPolicy', 'tool-gateway/gw', { spec: { allowedNamespaces } })
  await allow(['team-b'])
  expect((await kube.until('Toolset', 'team-a/mine', 'NamespaceNotAllowed')).status.url).toBeUndefined()
  await allow(null)
  await kube.until('Toolset', 'team-a/mine')
})

test("it is Toolplane's only while its gateway is", async () => {
  const gateway = manifest('ToolGateway', 'tool-gateway/theirs', { toolGatewayClassName: 'other' })
  await kube.apply([gatewayClass('other', 'example.com/other'), gateway])
  await kube.apply([toolset('team-a/foreign', ['*'], on('theirs')), toolset('team-a/later', ['*'])])
  await kube.until('Toolset', 'team-a/later')
  expect(await kube.isStored('Toolset', 'team-a/foreign')).toBe(false)
  await kube.patch('ToolGateway', 'tool-gateway/theirs', { spec: { toolGatewayClassName: 'toolplane' } })
  await kube.until('Toolset', 'team-a/foreign')
})

test("only a gateway namespace's Toolset is at /mcp", async () => {
  await kube.remove('ToolGatewayClass', 'other')
  await kube.stack.apply(manifest('ToolGateway', 'team-b/shared'))
  await kube.apply([toolset('team-b/shared', ['*'], { toolGatewayRef: { name: 'shared' } })])
  await kube.until('Toolset', 'team-b/shared', 'NamespaceNotListed')
  expect(await kube.isStored('Toolset', 'team-b/shared')).toBe(false)

  await kube.apply([toolset('tool-gateway/gw', ['team-b/*'])])
  const { status } = await kube.until('Toolset', 'tool-gateway/gw')
  expect(new URL(status.url).pathname).toBe('/mcp')
  expect(await toolsAt(status.url)).toEqual(['team-b_merger__get_doc'])
})

test("the operator's gateways are told where the toolset-server is", async () => {
  await kube.operator.stop()
  await kube.add(operator, { TOOLPLANE_TOOLSET_ADDRESS: 'toolsets.tools.svc:9200' })
  await eventually(async () => {
    const [agent] = (await kube.read('Deployment', 'tool-gateway/gw')).spec.template.spec.initContainers
    expect(agent.env).toContainEqual({ name: 'TOOLPLANE_TOOLSET_ADDRESS', value: 'toolsets.tools.svc:9200' })
  })
})
