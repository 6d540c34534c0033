import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { keycloakTimeout, startTestKeycloak } from '../support/keycloak.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { oauthClient } from '../support/oauth-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const alice = { username: 'alice', password: 'password' }

let keycloak
let stack
beforeAll(async () => {
  const profile = { firstName: 'Alice', lastName: 'Sample', email: 'alice@example.com', enabled: true }
  const credentials = [{ type: 'password', value: alice.password }]
  keycloak = await startTestKeycloak({
    realm: 'main',
    users: [{ id: 'alice', username: 'alice', ...profile, credentials }],
  })

  // What docs/identity-providers.md asks of a realm: the audience in every new client's tokens, and registration from this host.
  const config = { 'included.custom.audience': 'tool-gateway', 'access.token.claim': 'true' }
  const mapper = {
    name: 'audience',
    protocol: 'openid-connect',
    protocolMapper: 'oidc-audience-mapper',
    config,
  }
  await keycloak.admin('POST', '/client-scopes', {
    id: 'mcp',
    name: 'mcp',
    protocol: 'openid-connect',
    protocolMappers: [mapper],
  })
  await keycloak.admin('PUT', '/default-default-client-scopes/mcp')
  const hosts = (await keycloak.admin('GET', '/components')).find(
    ({ providerId }) => providerId === 'trusted-hosts',
  )
  await keycloak.admin('PUT', `/components/${hosts.id}`, {
    ...hosts,
    config: { ...hosts.config, 'trusted-hosts': ['127.0.0.1'] },
  })

  stack = await startStack()
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', {
      auth: { issuer: keycloak.issuer },
      publicUrl: stack.endpoints.gateway,
    }),
    route('docs', stack.keep(await startUpstream()).url),
    grant('alice', 'docs', ['user:alice']),
  )
  await stack.ready()
}, keycloakTimeout)
afterAll(() => Promise.all([stack?.stop(), keycloak?.stop()]))

test.each(['/default/docs/mcp', '/mcp/docs'])(
  'the official client, given only %s, registers, signs in and calls a tool',
  async (path) => {
    const { authProvider, saved } = oauthClient('http://127.0.0.1/callback')
    const transport = () =>
      new StreamableHTTPClientTransport(new URL(stack.endpoints.gateway + path), { authProvider })
    const client = new Client({ name: 'test', version: '1.0.0' })
    const first = transport()
    await expect(client.connect(first)).rejects.toThrow(UnauthorizedError)
    await first.finishAuth(await keycloak.fillForms(saved.signInUrl, alice))
    await client.connect(transport())
    expect((await client.callTool({ name: 'get_doc' })).content[0].text).toBe('called get_doc')
    await client.close()
  },
)
