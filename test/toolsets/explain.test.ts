import { toolsetToolName } from '@toolplane/model'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { grant, manifest, route } from '../support/manifests.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
beforeAll(async () => {
  stack = await startStack()
  const upstream = stack.keep(await startUpstream({ tools: [{ name: 'get_doc' }, { name: 'docs.search' }] }))
  await stack.apply(
    ...['a/docs', 'a/wiki', 'a/personal', 'hush/docs'].map((key) => route(key, upstream.url)),
    manifest('RoutePolicy', 'a/personal', { forwardHeaders: ['x-caipe-provider-token'] }),
    manifest('Toolset', 'a/some', { routes: ['docs', 'personal', 'hush/*'] }),
    manifest('Toolset', 'hush/all', { routes: ['*/*'] }),
    ...['docs', 'wiki', 'personal'].map((name) => grant(`a/${name}`, name, ['user:alice'])),
    manifest('RoleGrant', 'a/viewers', { role: 'viewer', subjects: ['user:viewer'] }),
  )
  for (const namespace of ['a', 'hush']) await stack.client.refreshTools('docs', { namespace })
})
afterAll(() => stack?.stop())

const ask = (name, toolset?, subject = 'user:alice') => stack.client.explainListed({ subject, name, toolset })

test('a listed name is traced to its route and tool, also from its short form', async () => {
  expect(await ask('a_docs__get_doc')).toMatchObject({ allowed: true, route: 'a/docs', tool: 'get_doc' })
  const short = toolsetToolName('a.docs', 'docs.search')
  expect(short).not.toContain('__')
  expect(await ask(short, 'a/some')).toMatchObject({ allowed: true, route: 'a/docs', tool: 'docs.search' })
  expect(await ask('a_docs__get_doc', 'a/some', 'user:bob')).toMatchObject({
    reason: 'no_route_grant',
    remedy: [{ spec: { route: 'docs', subjects: ['user:bob'], tools: ['get_doc'] } }],
  })
})

test.each([
  ['a_wiki__get_doc', 'a/some', 'none of its globs matches'],
  ['a_personal__get_doc', 'a/some', "takes a header of the caller's"],
  ['a_docs__get_doc', 'a/absent', 'it does not exist'],
])('%s is refused through %s, and no grant is offered', async (name, toolset, why) => {
  for (const subject of ['user:alice', 'user:bob']) {
    const { allowed, reason, remedy, steps } = await ask(name, toolset, subject)
    expect([allowed, reason, remedy]).toEqual([false, 'not_in_toolset', undefined])
    expect(steps[0].message).toContain(why)
  }
})

test('a viewer of one namespace learns nothing of the routes and Toolsets of another', async () => {
  const viewer = await stack.clientAs('viewer')
  const answer = (name, toolset?) =>
    viewer.explainListed({ subject: 'user:alice', name, toolset }).catch(({ problem }) => problem)
  const masked = async (name, toolset?) => JSON.stringify(await answer(name, toolset)).replace(name, 'NAME')
  expect(await answer('a_docs__get_doc')).toMatchObject({ allowed: true })
  const absent = await masked('hush_absent__get_doc', 'a/some')
  expect(absent).toContain('404')
  expect(await masked('hush_docs__get_doc', 'a/some')).toBe(absent)
  expect(await masked(toolsetToolName('hush.docs', 'docs.search'), 'a/some')).toBe(absent)
  expect(await answer('a_docs__get_doc', 'hush/all')).toMatchObject({ status: 403 })
  expect(await answer('a_docs__get_doc', 'hush/all')).toEqual(await answer('a_docs__get_doc', 'hush/absent'))
})

test('the command takes a listed name, alone or after a Toolset', async () => {
  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  const explain = (...words) => runCommand(['explain', 'user:alice', ...words], { env })
  expect((await explain('a_wiki__get_doc')).stdout).toMatch(
    /^a_wiki__get_doc is get_doc of route a\/wiki\.\nAllowed.*Toolset tool-gateway\/default holds a\/wiki/s,
  )
  expect((await explain('toolset:some', 'a_wiki__get_doc', '-n', 'a')).stdout).toMatch(
    /Refused \(not_in_toolset\).*Toolset a\/some does not hold a\/wiki/s,
  )
  expect(await explain('toolset:a/some')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('give a tool'),
  })
})

test('doctor names a toolset-server that has stopped, also from a URL alone', async () => {
  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  const words = ['doctor', '--url', `${stack.endpoints.gateway}/mcp`, '--token', await stack.token('alice')]
  const hops = async () =>
    JSON.parse((await runCommand([...words, '-o', 'json'], { env })).stdout).hops.map(
      ({ name, state }) => `${name} ${state}`,
    )
  expect(await hops()).toEqual(['gateway ok', 'token ok', 'toolset-server ok', 'access ok', 'tools ok'])
  const { toolsets } = stack.gateways.get('tool-gateway/default')
  await toolsets.stop()
  onTestFinished(() => toolsets.start())
  expect((await hops()).slice(0, 3)).toEqual(['gateway ok', 'token ok', 'toolset-server broken'])
})
