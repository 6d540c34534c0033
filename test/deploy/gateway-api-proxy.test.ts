import { readFile } from 'node:fs/promises'
import { toolsetsRouteOf } from '@toolplane/proxy-config'
import { completeClaims, renderGatewayObjects } from '@toolplane/proxy-config/gateway-api'
import { expect, onTestFinished } from 'vitest'
import writeFileAtomic from 'write-file-atomic'
import { eventually } from '../support/eventually.ts'
import { grant, route } from '../support/manifests.ts'
import { initialize, openRawSession, postMcp, toolCall, toolNames } from '../support/mcp-client.ts'
import { isAgentgateway14 } from '../support/proxy.ts'
import { agentgatewayTest } from '../support/shared.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

/** Gives a file the settings that the controller's translation differs in. */
function asTranslated(config) {
  const [listener] = config.binds[0].listeners
  const [docs] = listener.routes
  const { jwtValidationOptions: _, ...jwtAuth } = config.policies.pop().policy.jwtAuth
  const { extAuthz } = docs.policies
  const { 'www-authenticate': challenge, ...set } = listener.policies.transformations.response.set
  listener.policies = { transformations: { response: { set: { 'www-authenticate': challenge } } } }
  Object.assign(docs.policies, { jwtAuth, transformations: { response: { set } } })
  extAuthz.protocol.grpc.metadata['caipe.auth'] = completeClaims
  Object.assign(extAuthz.includeRequestBody, { allowPartialMessage: true, packAsBytes: false })
  const guard = { host: extAuthz.host, protocol: { grpc: {} } }
  const name = { name: 'guard', namespace: 'default' }
  config.policies.push({ ...config.policies[0], name, policy: { extAuthz: guard } })
  Object.assign(toolsetsRouteOf(config).policies, {
    jwtAuth,
    extAuthz: { conditional: [{ condition: 'false', ...guard }] },
  })
  listener.routes.push({
    name: 'no-policy',
    matches: [{ path: { pathPrefix: '/no-policy' } }],
    backends: docs.backends,
  })
  return config
}

agentgatewayTest(
  "with the controller's settings, a partial token and a route with no policy are refused, and a Toolset is served",
  async () => {
    const stack = await startStack()
    onTestFinished(stack.stop)
    const upstream = stack.keep(await startUpstream())
    await stack.apply(
      route('docs', upstream.url),
      grant('read', 'docs', ['user:alice'], { tools: ['get_doc'] }),
    )
    const { agent, proxy, configFile, url } = stack.gateways.get('tool-gateway/default')
    await Promise.all([agent.stop(), proxy.stop()])
    await writeFileAtomic(
      configFile,
      JSON.stringify(asTranslated(JSON.parse(await readFile(configFile, 'utf8')))),
    )
    await proxy.start()

    const alice = await eventually(() => stack.mcp('docs', 'alice'))
    expect(await toolNames(alice)).toEqual(['get_doc'])
    expect(await alice.callTool({ name: 'get_doc' })).toMatchObject({ content: [{ text: 'called get_doc' }] })
    // After 1.4 the proxy itself requires these two claims.
    const refusal = isAgentgateway14() ? 403 : 401
    for (const claims of [{ aud: undefined }, { aud: null }, { iss: undefined }])
      expect((await stack.post('docs', 'alice', initialize, { claims })).status).toBe(refusal)
    const { status, headers } = await stack.post('docs', undefined, initialize)
    expect([status, headers.get('www-authenticate')]).toEqual([401, 'Bearer realm="toolplane"'])
    const all = await openRawSession(`${url}/mcp`, { token: await stack.token('alice') })
    expect((await all.post(toolCall('docs__get_doc'))).text).toContain('called get_doc')
    const unguarded = await postMcp(`${url}/no-policy`, initialize, { token: await stack.token('alice') })
    expect(unguarded).toMatchObject({
      status: 403,
      message: { error: { data: { reason: 'unknown_route' } } },
    })
  },
)

const byName = (headers) => Object.fromEntries(headers.map(({ name, value }) => [name, value]))

agentgatewayTest('the objects for discovery lead from a 401 to metadata that takes no token', async () => {
  const stack = await startStack()
  onTestFinished(stack.stop)
  await stack.apply(route('docs', stack.keep(await startUpstream()).url))
  const { agent, proxy, configFile, url } = stack.gateways.get('tool-gateway/default')
  await Promise.all([agent.stop(), proxy.stop()])
  const config = asTranslated(JSON.parse(await readFile(configFile, 'utf8')))
  const [listener] = config.binds[0].listeners

  const { issuer } = stack.identity
  const access = {
    auth: { mode: 'jwt', issuer, jwksUrl: issuer },
    publicUrl: url,
    signIn: { scopes: ['a', 'b'] },
  }
  const [, challenge, policy, httpRoute] = renderGatewayObjects(access, { gateway: 'g', bridge: {} })
  const { request, response } = challenge.spec.traffic.transformation
  const { directResponse } = policy.spec.traffic
  listener.policies = { transformations: { request, response: { set: byName(response.set) } } }
  listener.routes.push({
    name: httpRoute.name,
    matches: [{ path: { pathPrefix: httpRoute.spec.rules[0].matches[0].path.value } }],
    policies: {
      extAuthz: toolsetsRouteOf(config).policies.extAuthz,
      directResponse: { ...directResponse, headers: byName(directResponse.headers) },
    },
  })
  await writeFileAtomic(configFile, JSON.stringify(config))
  await proxy.start()

  const { headers } = await eventually(() => stack.post('docs', undefined, initialize))
  const [, metadata] = headers.get('www-authenticate').match(/^Bearer resource_metadata="(.*)", scope="a b"$/)
  expect(await (await fetch(metadata)).json()).toMatchObject({
    resource: stack.routeUrl('docs'),
    authorization_servers: [issuer],
    scopes_supported: ['a', 'b'],
  })
})
