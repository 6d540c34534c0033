import { afterAll, beforeAll, expect, test } from 'vitest'
import { bothWays, type Through, untilCatalogued, ways } from '../support/both-ways.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let through: Through

beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startUpstream())
  through = await bothWays(stack)
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { app: 'bot' } }),
    route('docs', url),
    team('sre', ['user:alice', 'service_account:ci']),
    grant('all', 'docs', ['user:alice', 'user:*', 'team:sre', 'group:dev', 'agent:bot']),
    manifest('AgentGrant', 'bot', { agent: 'bot', subjects: ['user:*'] }),
  )
  await untilCatalogued(stack, 'docs')
})
afterAll(() => stack?.stop())

const block = (name, subject) => stack.apply(manifest('Block', name, { subjects: [subject] }))

async function outcomes(subject, options?) {
  const seen = new Set()
  for (const way of ways) {
    const caller = through(way, 'docs', subject, options)
    seen.add(await caller.connect()).add(await caller.call('get_doc'))
  }
  return [...seen]
}

test.each([
  ['user:alice', 'user:alice', { groups: ['dev'] }],
  ['service_account:ci', 'service_account:ci', {}],
  ['agent:bot', 'user:bob', { claims: { azp: 'app' } }],
])('a Block of %s beats every grant, until it is deleted', async (blocked, caller, options) => {
  expect(await outcomes(caller, options)).toEqual(['allowed'])
  await block('incident', blocked)
  expect(await outcomes(caller, options)).toEqual(['blocked'])
  expect(await outcomes('user:bob')).toEqual(['allowed'])
  await stack.delete('Block', 'incident')
  expect(await outcomes(caller, options)).toEqual(['allowed'])
})

test('it refuses the next call of an open session', async () => {
  const { post } = await stack.session('docs', 'carol')
  expect((await post(toolCall('get_doc'))).status).toBe(200)
  await block('carol', 'user:carol')
  expect(await post(toolCall('get_doc'))).toMatchObject({
    status: 403,
    message: { error: { data: { reason: 'blocked' } } },
  })
})

test('someone whom two Blocks name stays blocked when one goes', async () => {
  await block('first', 'user:dave')
  await block('second', 'user:dave')
  await stack.delete('Block', 'first')
  expect(await outcomes('dave')).toEqual(['blocked'])
})
