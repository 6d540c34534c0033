import { readFile } from 'node:fs/promises'
import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { renderRouteObjects } from '@toolplane/proxy-config/gateway-api'
import { gatewayBrokerSecret } from '@toolplane/service-kit'
import { expect, onTestFinished } from 'vitest'
import writeFileAtomic from 'write-file-atomic'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { putCredential } from '../support/credentials.ts'
import { eventually } from '../support/eventually.ts'
import { linkAccount, oauthRoute, serverEntry, startProtectedUpstream } from '../support/linked-accounts.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { agentgatewayTest } from '../support/shared.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { textOf } from '../toolsets/support.ts'

const toolGateway = 'tool-gateway/default'
const lowerFirst = (word) => word?.replace(/./, (letter) => letter.toLowerCase())

/** A route's exchange as the controller gives it to the proxy, with the backend and the Secret looked up. */
function translated({ config, gateway }, host, clientSecret) {
  const site = { gateway: 'g', toolGateway, bridge: {}, broker: { address: {} } }
  const [backend] = renderRouteObjects(config, gateway.access, site).filter(({ spec }) => spec.mcp)
  const { backendRef: _, grantType, clientAuth, ...same } = backend.spec.policies.auth.oauthTokenExchange
  const method = lowerFirst(clientAuth.method)
  return {
    ...same,
    host,
    grantType: lowerFirst(grantType),
    clientAuth: { clientId: clientAuth.clientId, clientSecret, method },
  }
}

agentgatewayTest("with gateway-api mode's settings, the proxy itself asks the broker and Entra", async () => {
  const stack = await startStack()
  onTestFinished(stack.stop)
  const server = stack.keep(await startAuthorizationServer())
  const notes = stack.keep(await startProtectedUpstream(server))
  const orders = stack.keep(await startUpstream({ bearer: 'for-orders' }))
  let form
  const entra = stack.keep(
    await serveHttp(async (request, response) => {
      form = Object.fromEntries(new URLSearchParams(await text(request)))
      response.end(JSON.stringify({ token_type: 'Bearer', access_token: 'for-orders', expires_in: 3269 }))
    }),
  )
  await putCredential(stack, 'entra', 'secret')
  await stack.apply(
    manifest('GatewayPolicy', toolGateway, {
      authorizationServers: [serverEntry('vendor', server, ['default'])],
      tokenExchange: {
        grant: 'on-behalf-of',
        tokenUrl: entra.url,
        client: { id: 'gateway', secret: { file: 'entra' } },
        audiences: [{ name: 'api://orders', namespaces: ['default'], hosts: ['127.0.0.1'] }],
      },
    }),
    ...oauthRoute('default/notes', notes.url, 'vendor'),
    route('orders', orders.url),
    manifest('RoutePolicy', 'orders', { upstreamAuth: { mode: 'exchange' } }),
    grant('orders', 'orders', ['user:ann']),
  )
  await linkAccount(stack, server, 'default/notes', 'ann')

  const { agent, proxy, configFile } = stack.gateways.get(toolGateway)
  await Promise.all([agent.stop(), proxy.stop()])
  const config = JSON.parse(await readFile(configFile, 'utf8'))
  const { TOOLPLANE_BROKER_BIND, TOOLPLANE_BROKER_ROOT_SECRET } = stack.environment
  const endpoints = {
    notes: [TOOLPLANE_BROKER_BIND, gatewayBrokerSecret(TOOLPLANE_BROKER_ROOT_SECRET, 'tool-gateway')],
    orders: [new URL(entra.url).host, 'secret'],
  }
  const [listener] = config.binds[0].listeners
  listener.policies.transformations.request.set = undefined
  listener.routes = Object.entries(endpoints).map(([name, endpoint]) => {
    const served = listener.routes.find((one) => one.name.startsWith(`${name}-`))
    const oauthTokenExchange = translated(stack.world().route(`default/${name}`).served, ...endpoint)
    const [backend] = served.backends
    return {
      ...served,
      matches: served.matches.map(({ path }) => ({ path })),
      policies: { ...served.policies, backendAuth: undefined },
      backends: [{ ...backend, policies: { backendAuth: { oauthTokenExchange } } }],
    }
  })
  await writeFileAtomic(configFile, JSON.stringify(config))
  await proxy.start()

  const token = await stack.token('ann')
  const seenAs = async () =>
    textOf(await (await stack.mcp('notes', undefined, { token })).callTool({ name: 'whoami' }))
  expect(await eventually(seenAs)).toBe('ann-upstream')

  const { links } = await stack.clientAs('ann')
  await links.remove('default/notes')
  await links.finish(
    await server.authorize((await links.begin('default/notes')).authorizationUrl, 'ann-at-work'),
  )
  expect(await seenAs()).toBe('ann-at-work')

  const exchanged = await stack.mcp('orders', undefined, { token })
  expect(textOf(await exchanged.callTool({ name: 'get_doc' }))).toBe('called get_doc')
  expect(form).toEqual({
    grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer',
    assertion: token,
    scope: 'api://orders/.default',
    requested_token_use: 'on_behalf_of',
    client_id: 'gateway',
    client_secret: 'secret',
  })
})
