import { createClient } from '@toolplane/client'
import { agentContextHeaders } from '@toolplane/model'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { bothWays, type Through, untilCatalogued, ways } from '../support/both-ways.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import {
  connectMcp,
  initialize,
  openRawSession,
  postMcp,
  toolCall,
  toolNames,
} from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const secret = 'the secret that signs contexts'
const publicUrl = 'https://tools.example.com'

let stack: Stack
let through: Through
let partner
let third
let auth

const named = (name, { url }, audience) => ({ name, issuer: url, audiences: [audience] })
const policy = (spec = {}, key = 'tool-gateway/default') =>
  manifest('GatewayPolicy', key, {
    auth,
    agentContext: 'optional',
    agentClients: { 'reader-app': 'reader', 'client@partner:their-app': 'reader' },
    ...spec,
  })

beforeAll(async () => {
  ;[partner, third] = await Promise.all([startIssuer(), startIssuer()])
  auth = { issuers: [named('third', third, 'tool-gateway'), named('partner', partner, 'tool-gateway')] }
  stack = await startStack({
    environment: {
      CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret,
      TOOLPLANE_JWKS_REFRESH_SECONDS: '0.3',
      TOOLPLANE_ADMINS: 'group:admins',
      TOOLPLANE_API_CLIENT_IDS: 'console',
      TOOLPLANE_API_ISSUERS: JSON.stringify([
        { ...named('partner', partner, 'toolplane-api'), identityClaim: 'oid' },
      ]),
    },
  })
  const { url } = stack.keep(await startUpstream())
  through = await bothWays(stack)
  await stack.apply(
    policy(),
    ...['docs', 'everyone'].map((name) => route(name, url)),
    team('ours', ['user:carol', 'group:sre']),
    team('theirs', ['user@partner:dana', 'group@partner:ops']),
    grant('ours', 'docs', ['user:alice', 'group:dev', 'team:ours', 'service_account:sync'], {
      tools: ['get_doc'],
    }),
    grant('theirs', 'docs', ['user@partner:bob', 'group@partner:qa', 'team:theirs'], {
      tools: ['list_docs'],
    }),
    grant('everyone', 'everyone', ['user:*', 'user@partner:both', 'user@third:both']),
    grant('reader', 'everyone', ['agent:reader'], { tools: ['get_*'] }),
    manifest('AgentGrant', 'reader', { agent: 'reader', subjects: ['user:*', 'user@partner:both'] }),
    manifest('RoleGrant', 'viewers', { role: 'viewer', subjects: ['user:*', 'group@partner:qa'] }),
  )
  await Promise.all(['docs', 'everyone'].map((name) => untilCatalogued(stack, name)))
})
afterAll(() => Promise.all([stack?.stop(), partner?.stop(), third?.stop()]))

const statusAt = async (path, token) =>
  (await postMcp(stack.endpoints.gateway + path, initialize, { token })).status
const dryRun = (manifests) => stack.client.apply(manifests, { dryRun: true })
const apiWith = (token) => createClient({ url: stack.endpoints.api, token })
const theirApi = async (oid, options = {}) =>
  apiWith(await partner.token('pairwise', { api: true, claims: { oid }, ...options }))

describe.each(ways)('%s', (way) => {
  const ours = (name, subject, options?) => through(way, name, subject, options)
  const theirs = async (name, subject, options?) =>
    through(way, name, undefined, { ...options, token: await partner.token(subject, options) })
  const calls = async (caller) => [await caller.call('get_doc'), await caller.call('list_docs')]
  const nothing = ['no_route_grant', 'no_route_grant']

  test.each([
    ['alice', []],
    ['carol', []],
    ['erin', ['dev']],
    ['erin', ['sre']],
    ['service_account:sync', []],
  ])("the main issuer's %s in %j is no one at the other", async (subject, groups) => {
    expect(await calls(ours('docs', subject, { groups }))).toEqual(['allowed', 'no_tool_grant'])
    expect(await calls(await theirs('docs', subject, { groups }))).toEqual(nothing)
  })

  test.each([
    ['bob', []],
    ['dana', []],
    ['erin', ['qa']],
    ['erin', ['ops']],
  ])("the partner's %s in %j is no one at the main issuer", async (subject, groups) => {
    expect(await calls(await theirs('docs', subject, { groups }))).toEqual(['no_tool_grant', 'allowed'])
    expect(await calls(ours('docs', subject, { groups }))).toEqual(nothing)
  })

  test('user:* is the people of the main issuer', async () => {
    expect(await ours('everyone', 'erin').connect()).toBe('allowed')
    expect(await (await theirs('everyone', 'erin')).connect()).toBe('no_route_grant')
  })

  test("a client is an agent's at its own issuer only", async () => {
    const listDocs = async (as, azp) => (await as('everyone', 'both', { claims: { azp } })).call('list_docs')
    expect(await listDocs(ours, 'reader-app')).toBe('no_agent_tool_grant')
    expect(await listDocs(theirs, 'their-app')).toBe('no_agent_tool_grant')
    expect(await listDocs(theirs, 'reader-app')).toBe('allowed')
    expect(await listDocs(ours, 'their-app')).toBe('allowed')
    expect(await listDocs(ours, 'client@partner:their-app')).toBe('allowed')
  })

  test('a context is bound to a caller of one issuer', async () => {
    const iat = Math.floor(Date.now() / 1000)
    const call = async (as, caller, sub) => {
      const headers = agentContextHeaders(secret, {
        agent_id: 'own',
        kind: 'local',
        iat,
        exp: iat + 300,
        sub,
      })
      return (await as('everyone', caller, { headers })).call('get_doc')
    }
    expect(await call(ours, 'both', 'both')).toBe('allowed')
    expect(await call(theirs, 'both', 'user@partner:both')).toBe('allowed')
    expect(await call(theirs, 'both', 'both')).toBe('agent_context_invalid')
    expect(await call(ours, 'user:user@partner:both', 'user@partner:both')).toBe('agent_context_invalid')
  })

  test('a refusal says when the groups were left out', async () => {
    const refusal = async (claims) =>
      (await ours('docs', 'erin', { claims }).post(undefined)).message.error.message
    expect(await refusal({ _claim_names: { groups: 'src1' } })).toMatch(/too many to list/)
    expect(await refusal({})).not.toMatch(/too many/)
  })
})

test('a list is trimmed for the qualified caller, on a route and in a Toolset', async () => {
  async function namesAt(path, token) {
    const client = await connectMcp(stack.endpoints.gateway + path, { token })
    return toolNames(client).finally(() => client.close())
  }
  const token = await partner.token('alice', { groups: ['qa', 'dev'] })
  expect(await namesAt('/mcp/docs', token)).toEqual(['list_docs'])
  expect(await namesAt('/mcp', token)).toEqual(['docs__list_docs'])
})

test("no one can use the session of another issuer's namesake", async () => {
  const session = await openRawSession(stack.routeUrl('everyone'), { token: await partner.token('both') })
  expect((await session.post(toolCall('get_doc'))).status).toBe(200)
  for (const token of [await stack.token('both'), await third.token('both')])
    expect((await session.post(toolCall('get_doc'), { token })).status).toBe(404)
})

test("one issuer cannot sign in another's name", async () => {
  const iss = stack.identity.issuer
  for (const claims of [{ iss }, { iss: [partner.url, iss] }, { iss: undefined }]) {
    const token = await partner.token('alice', { claims })
    expect([await statusAt('/mcp/docs', token), await statusAt('/mcp', token)]).toEqual([401, 401])
    await expect(apiWith(await partner.token('admin', { api: true, claims })).whoAmI()).rejects.toThrow(
      /token/,
    )
  }
})

test('the log, explanations and plans name the qualified subject', async () => {
  await eventually(async () => {
    const { items } = await stack.client.decisions({ caller: 'user@partner:erin', tool: 'list_docs' })
    expect(items.flatMap(({ groups }) => groups)).toContain('qa')
  })
  const explain = (subject, group) =>
    stack.client.explain({ subject, group, route: 'default/docs', tool: 'list_docs' })
  expect(await explain('user@partner:erin', ['qa'])).toMatchObject({
    allowed: true,
    openFga: { status: 'agrees' },
  })
  expect(await explain('user:erin', ['qa'])).toMatchObject({ allowed: false, openFga: { status: 'agrees' } })

  const plan = await dryRun([
    grant('more', 'everyone', ['group@partner:qa', 'user@partner:unheard'], { tools: ['get_doc'] }),
    policy({ auth: { issuers: [...auth.issuers, named('new', { url: 'https://new.example' }, 'new')] } }),
  ])
  expect(plan.access.gained.map(({ subject }) => subject)).toContain('user@partner:unheard')
  const told = JSON.stringify(plan)
  expect(told).toContain('tokens of issuer https://new.example will be accepted')
  expect(told).toContain('no decision in the log names user@partner:unheard')
  expect(told).not.toContain('no decision in the log names group@partner:qa')
})

test("a plan tells of an issuer's name that nothing has, unless the same write adds it", async () => {
  const { warnings } = await dryRun([
    team('mistyped', ['group@partnr:qa', 'group@partner:qa', 'group@new:qa', 'group:qa']),
    policy({ auth: { issuers: [...auth.issuers, named('new', { url: 'https://new.example' }, 'new')] } }),
  ])
  expect(warnings.filter(({ code }) => code === 'unknown-issuer')).toEqual([
    { code: 'unknown-issuer', message: expect.stringContaining('named partnr') },
  ])
})

test("a Block of a caller who is not known yet is not held up by another issuer's namesake", async () => {
  const theirs = through('leased', 'everyone', undefined, { token: await partner.token('newcomer') })
  await theirs.connect()
  await eventually(
    async () => (await stack.client.decisions({ caller: 'user@partner:newcomer' })).items.length > 0,
  )
  const block = manifest('Block', 'newcomer', { subjects: ['user:newcomer'] })
  expect((await dryRun([block])).warnings.map(({ message }) => message)).toContain(
    'blocking user:newcomer does not block user@partner:newcomer, of another issuer',
  )
  await stack.apply(block)
  expect([await through('leased', 'everyone', 'newcomer').connect(), await theirs.connect()]).toEqual([
    'blocked',
    'no_route_grant',
  ])
})

test('roles and administrators are of one issuer too', async () => {
  const roles = async (api) => {
    const { subject, clusterRole, namespaces } = await api.whoAmI()
    return [subject, clusterRole, namespaces.length]
  }
  expect(await roles(await theirApi('admin', { groups: ['admins'] }))).toEqual([
    'user@partner:admin',
    undefined,
    0,
  ])
  expect(await roles(await theirApi('erin', { groups: ['qa'] }))).toEqual(['user@partner:erin', undefined, 1])
  expect(await roles(await stack.clientAs('erin', { groups: ['admins'] }))).toEqual(['user:erin', 'admin', 0])
  await expect(apiWith(await third.token('erin', { api: true })).whoAmI()).rejects.toThrow(
    "not from the API's issuer",
  )
})

test('a local context works where the API and the gateway see another sub', async () => {
  const { headers } = await (await theirApi('both')).localContext()
  const call = async (subject) =>
    through('leased', 'everyone', undefined, { headers, token: await subject }).call('get_doc')
  expect(await call(partner.token('both'))).toBe('allowed')
  expect(await call(third.token('both'))).toBe('agent_context_invalid')
})

test.each([
  [
    'the name partner already means',
    () => ({ issuers: [named('partner', { url: 'https://other.example' }, 'x')] }),
  ],
  [
    'the name third already means',
    () => ({ issuers: [named('third', { url: 'https://other.example' }, 'x')] }),
  ],
  ['already has the name third', () => ({ issuers: [named('alias', third, 'x')] })],
  ['is an audience of API tokens', () => ({ issuers: [named('third', third, 'toolplane-api')] })],
  ['is a client of the API', () => ({ clientIds: ['console'] })],
])("another gateway's policy is refused: %s", async (message, authOf) => {
  await expect(dryRun([policy({ auth: authOf() }, 'tool-gateway/other')])).rejects.toThrow(message)
})

describe('audiences', () => {
  const withAudience = (aud, options = {}) => stack.token('alice', { claims: { aud }, ...options })
  const cognito = (claims = {}) =>
    stack.token('alice', { claims: { aud: undefined, client_id: 'app', token_use: 'access', ...claims } })
  const mine = '/_toolsets/default/mine/mcp'

  beforeAll(() =>
    stack.apply(
      policy({ publicUrl, auth: { ...auth, clientIds: ['app'] } }),
      manifest('Toolset', 'mine', { routes: ['docs'] }),
    ),
  )

  test.each([
    ['/mcp/docs', ['/mcp/docs', '/default/docs/mcp']],
    ['/default/docs/mcp/', ['/mcp/docs', '/default/docs/mcp']],
    [mine, ['/mcp/docs', '/default/docs/mcp', mine]],
    ['/mcp', ['/mcp/docs', '/default/docs/mcp', '/mcp/everyone', '/mcp']],
    ['/_toolsets/default/absent/mcp', []],
    ['/mcp/doc', []],
    ['', []],
    ['.evil.example/mcp', []],
  ])('a token for the URL %j works at %j, and never at the API', async (path, expected) => {
    const token = await withAudience(publicUrl + path)
    const paths = ['/mcp/docs', '/default/docs/mcp', '/mcp/everyone', '/mcp', mine]
    const statuses = await Promise.all(paths.map((at) => statusAt(at, token)))
    expect(statuses).toEqual(paths.map((at) => (expected.includes(at) ? 200 : 401)))
    if (expected.length === 0) return
    const both = await withAudience([publicUrl + path, 'toolplane-api'])
    await expect(apiWith(both).whoAmI()).rejects.toThrow("a gateway's audience")
  })

  test('another audience is challenged, so that the client signs in', async () => {
    const { status, headers } = await stack.post('docs', undefined, initialize, {
      token: await withAudience('other'),
    })
    expect([status, headers.get('www-authenticate')]).toEqual([
      401,
      expect.stringContaining('resource_metadata='),
    ])
  })

  test("a Toolset's token calls through it, with or without the bridge's lease, until the route leaves it", async () => {
    const token = await withAudience(publicUrl + mine)
    const call = async () => {
      const session = await openRawSession(stack.endpoints.gateway + mine, { token })
      return (await session.post(toolCall('docs__get_doc'))).message.result.content[0].text
    }
    expect(await call()).toBe('called get_doc')
    expect((await through('unleased', 'docs', undefined, { token }).post(undefined)).status).toBe(401)
    await stack.services.tupleSyncer.stop()
    await eventually(() => !stack.services.authzBridge.running.leased())
    expect(await call()).toBe('called get_doc')
    await stack.services.tupleSyncer.start()
    await eventually(async () => (await statusAt('/mcp/docs', token)) === 200)
    await stack.apply(manifest('Toolset', 'mine', { routes: ['everyone'] }))
    expect([await statusAt('/mcp/docs', token), await statusAt('/mcp/everyone', token)]).toEqual([401, 200])
  })

  test.each(['/mcp/docs', '/mcp'])(
    'at %s a token with no audience must be of a listed client',
    async (path) => {
      expect(await statusAt(path, await cognito())).toBe(200)
      for (const claims of [{ client_id: 'console' }, { token_use: 'id' }, { aud: 'another-api' }])
        expect(await statusAt(path, await cognito(claims))).toBe(401)
      const claims = { aud: undefined, client_id: 'app', token_use: 'access' }
      expect(await statusAt(path, await partner.token('bob', { claims }))).toBe(401)
    },
  )

  test("the API takes its own such client, and never a gateway's", async () => {
    expect((await apiWith(await cognito({ client_id: 'console' })).whoAmI()).subject).toBe('user:alice')
    await expect(apiWith(await cognito()).whoAmI()).rejects.toThrow('not in clientIds')
    await expect(apiWith(await cognito({ aud: 'toolplane-api' })).whoAmI()).rejects.toThrow(
      'which a gateway accepts',
    )
  })
})

describe("an issuer's trouble is its own", () => {
  const problem = async () =>
    (await stack.client.replicas()).items.find(({ part }) => part === 'gateway').problem ?? ''
  const served = async () => {
    const tokens = await Promise.all([stack, partner, third].map((issuer) => issuer.token('both')))
    const statuses = (path) => Promise.all(tokens.map((token) => statusAt(path, token)))
    const direct = await statuses('/mcp/everyone')
    expect(await statuses('/mcp')).toEqual(direct)
    return direct
  }

  test.each([
    ['the main issuer', () => stack.identity.key.kid],
    ['an issuer that is listed after it', () => partner.keyId()],
  ])('when it publishes a key id of %s', async (_, keyId) => {
    await third.rotateKey(keyId())
    await eventually(async () => (await problem()).includes(keyId()))
    await eventually(async () => expect(await served()).toEqual([200, 200, 401]))
    await third.rotateKey()
    await eventually(async () => expect(await served()).toEqual([200, 200, 200]))
  })

  test('when it is down as a new replica starts', async () => {
    await third.stop()
    const replica = await stack.addGatewayReplica()
    await eventually(() => !replica.agent.running.unready())
    const status = async (issuer) =>
      (
        await postMcp(`${replica.url}/mcp/everyone`, initialize, {
          token: await issuer.token('both'),
        })
      ).status
    await eventually(async () => (await status(partner)) === 200)
    expect([await status(stack), await status(third)]).toEqual([200, 401])
    expect(await served()).toEqual([200, 200, 200])
    await stack.apply(grant('meanwhile', 'docs', ['user:frank']))
    await third.start()
    await eventually(async () => (await status(third)) === 200)
  })
})
