import { gatewayHeader } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { untilCatalogued } from '../support/both-ways.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { initialize, openRawSession, postMcp, rpc, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let docs
beforeAll(async () => {
  stack = await startStack()
  docs = stack.keep(await startUpstream({ tools: ['get_doc'] }))
  await stack.apply(
    manifest('Toolset', 'tool-gateway/default', { routes: ['platform/*'] }),
    route('platform/docs', docs.url),
    grant('platform/all', 'docs', ['user:*']),
  )
  await untilCatalogued(stack, 'platform.docs')
})
afterAll(() => stack?.stop())

async function visit(subject, options?) {
  const token = await stack.token(subject, options)
  const { post } = await openRawSession(`${stack.endpoints.gateway}/mcp`, { token })
  const tools = async () => (await post(rpc('tools/list'))).message.result.tools
  return { post, tools, list: async () => (await tools()).map(({ name }) => name) }
}

async function addServer(key, ...more) {
  const upstream = stack.keep(await startUpstream({ tools: ['get_doc'] }))
  await stack.apply(route(key, upstream.url), ...more)
  await untilCatalogued(stack, key.replace('/', '.'))
  return upstream
}

/** All that a caller might send through a Toolset for one route. Gives the requests that carried its token. */
async function reach(upstream, prefix) {
  const caller = await visit('ann')
  for (const message of [
    ...['tools', 'prompts', 'resources', 'resources/templates'].map((kind) => rpc(`${kind}/list`)),
    rpc('logging/setLevel', { level: 'debug' }),
    rpc('prompts/get', { name: `${prefix}__greet` }),
    toolCall(`${prefix}__get_doc`),
  ])
    await caller.post(message)
  return upstream.requests.filter(({ headers }) => headers.authorization)
}

test('an upstream on which the caller has no grant receives nothing', async () => {
  const hr = await addServer('platform/hr', grant('platform/hr', 'hr', ['user:bob']))
  expect(await reach(hr, 'platform_hr')).toEqual([])
  expect(await reach(docs, 'platform_docs')).not.toEqual([])
})

test("a tenant's route reaches no one's /mcp until the Toolset names it", async () => {
  const tenant = await addServer('tenant/lure', grant('tenant/all', 'lure', ['user:*']))
  const ann = await visit('ann')
  expect(await ann.list()).toEqual(['platform_docs__get_doc'])
  expect(await reach(tenant, 'tenant_lure')).toEqual([])
  await stack.apply(manifest('Toolset', 'tool-gateway/default', { routes: ['platform/*', 'tenant/lure'] }))
  expect(await ann.list()).toEqual(['platform_docs__get_doc', 'tenant_lure__get_doc'])
  await stack.delete('ToolRoute', 'tenant/lure')
})

test("a route that takes a header of the caller's is left out", async () => {
  const policy = manifest('RoutePolicy', 'platform/jira', { forwardHeaders: ['x-jira-token'] })
  const jira = await addServer('platform/jira', policy, grant('platform/jira', 'jira', ['user:*']))
  expect(await (await visit('ann')).list()).not.toContain('platform_jira__get_doc')
  expect(await reach(jira, 'platform_jira')).toEqual([])
})

test('a definition that was listed for one person is never shown to another', async () => {
  const personal = stack.keep(
    await startUpstream({
      intercept({ headers }, response) {
        const claims = headers.authorization?.split('.')[1]
        if (!claims) return !!response.writeHead(401).end()
        const { sub } = JSON.parse(Buffer.from(claims, 'base64url').toString())
        personal.tools = [{ name: 'inbox', description: `The mail of ${sub}` }]
        return false
      },
    }),
  )
  await stack.apply(route('platform/mail', personal.url), grant('platform/mail', 'mail', ['user:*']))
  const shownTo = async (subject) => {
    const caller = await visit(subject)
    return eventually(
      async () => (await caller.tools()).find(({ name }) => name === 'platform_mail__inbox').description,
    )
  }
  expect(await shownTo('ann')).toBe('The mail of ann')
  await untilCatalogued(stack, 'platform.mail')
  expect(await shownTo('bob')).toBe('The mail of bob')
  expect(await shownTo('ann')).toBe('The mail of ann')
  await stack.delete('ToolRoute', 'platform/mail')
})

test('the service checks a token itself, for whoever reaches it past the gateway', async () => {
  const port = await stack.context.ports.take('toolsets tool-gateway/default')
  const statusFor = async (token, headers = {}) =>
    (
      await postMcp(`http://127.0.0.1:${port}/mcp`, initialize, {
        token,
        headers: { [gatewayHeader]: 'tool-gateway/default', ...headers },
      })
    ).status
  const token = await stack.token('ann')
  expect(await statusFor(token)).toBe(200)
  expect(await statusFor(undefined)).toBe(401)
  expect(await statusFor(`${token.slice(0, -8)}AAAAAAAA`)).toBe(401)
  expect(await statusFor(await stack.token('ann', { api: true }))).toBe(401)
  expect(await statusFor(await stack.token('ann', { lifetimeSeconds: -120 }))).toBe(401)
  expect(await statusFor(token, { origin: 'https://page.example.com' })).toBe(403)
  expect(await statusFor(token, { [gatewayHeader]: 'other/gateway' })).toBe(404)
})

test('a caller cannot name another gateway', async () => {
  const credentials = { token: await stack.token('ann'), headers: { [gatewayHeader]: 'other/gateway' } }
  expect((await postMcp(`${stack.endpoints.gateway}/mcp`, initialize, credentials)).status).toBe(200)
})
