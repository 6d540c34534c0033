import { limits } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { checkRequest, connectBridge } from '../support/bridge-client.ts'
import { collect } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let plain
let watched
const slowMs = 150

async function onCall({ name }) {
  if (name === 'throws') throw new Error('no')
  if (name === 'slow') await new Promise((resolve) => setTimeout(resolve, slowMs))
  return { content: [], isError: name === 'fails', structuredContent: { isError: true } }
}

beforeAll(async () => {
  stack = await startStack()
  const { url } = stack.keep(await startUpstream({ prompts: [{ name: 'hello' }], onCall }))
  await stack.apply(
    ['plain', 'watched'].flatMap((name) => [
      route(name, url, { toolFilter: { deny: ['hidden'] } }),
      grant(name, name, ['user:alice']),
    ]),
    manifest('RoutePolicy', 'watched', {
      log: { arguments: ['path', 'edits.line', 'limit'], outcome: true },
    }),
  )
  ;[plain, watched] = await Promise.all(['plain', 'watched'].map((name) => stack.session(name, 'alice')))
})
afterAll(() => stack?.stop())

const found = (search, count = 1) =>
  eventually(async () => {
    const { items } = await stack.client.decisions(search)
    return items.length >= count && items
  })
const everything = async () =>
  JSON.stringify(
    await query(
      stack.environment.DATABASE_URL,
      'select details::text from decisions union all select text from decision_names',
    ),
  )

test("every route logs a resource's URI and a prompt's name, and neither arguments nor outcomes", async () => {
  await plain.post(rpc('prompts/get', { name: 'hello', arguments: { path: 'unlisted' } }))
  await plain.post(rpc('resources/read', { uri: 'docs://handbook/leave' }))
  const [read] = await found({ resource: 'docs://handbook/leave' })
  expect(read).toMatchObject({ method: 'resources/read', allowed: true })
  expect(await found({ method: 'resources/read' })).toEqual([read])
  const [got] = await found({ prompt: 'hello' })
  expect([got.method, got.arguments, got.outcome]).toEqual(['prompts/get', undefined, undefined])
})

test('a key or a password in a URI stays out of the log, and the URI as it was sent still finds it', async () => {
  const uri = 'db://ann:hunter2@host/table?api_key=swordfish'
  await plain.post(rpc('resources/read', { uri }))
  expect(await found({ resource: uri })).toMatchObject([
    { resource: 'db://ann:REDACTED@host/table?api_key=REDACTED' },
  ])
  expect(await everything()).not.toMatch(/hunter2|swordfish/)
})

test("a token in place of a user's name stays out too", async () => {
  const token = `ghp_${'a1'.repeat(18)}`
  for (const login of [token, `${token}:x-oauth-basic`, 'ann', 'a@b.test:pw'])
    await plain.post(rpc('resources/read', { uri: `https://${login}@git.test/repo` }))
  for (const login of ['REDACTED', 'REDACTED:REDACTED', 'ann', 'a@b.test:REDACTED'])
    await found({ resource: `https://${login}@git.test/repo` })
  expect(await everything()).not.toContain(token)
})

test('a field that the upstream ignores cannot stand in for the resource that was read', async () => {
  const notifications = { resourceSubscriptions: ['docs://decoy'] }
  await plain.post(rpc('resources/read', { uri: 'docs://hr/pay', notifications }))
  await found({ resource: 'docs://hr/pay' })
  expect(await everything()).not.toContain('decoy')
})

test('the named arguments are logged, cut to length, and no others', async () => {
  const path = `/srv/\0${'😀'.repeat(5000)}`
  const edits = [{ line: 1, text: 'private' }, { line: 2 }]
  const following = await collect((signal) => stack.client.followDecisions({ argument: 'limit=5', signal }))
  await watched.post(toolCall('edit', { limit: 4 }))
  await watched.post(toolCall('edit', { path, edits, limit: 5, content: 'private' }))
  const [{ id, arguments: logged }, ...more] = await found({ argument: 'limit=5' })
  expect(more).toEqual([])
  expect(logged).toEqual({
    path: expect.stringMatching(/^\/srv\/\ufffd😀.*…$/),
    'edits.line': '[1,2]',
    limit: '5',
  })
  expect(logged.path).toHaveLength(limits.loggedValueLength)
  expect(await found({ argument: `path=${path.slice(0, 400).replace('\0', '\ufffd')}` })).toMatchObject([
    { id },
  ])
  await eventually(() => expect(following.dataOf('decision')).toMatchObject([{ id }]))
  expect(await everything()).not.toContain('private')
})

test('a refused call has its arguments and no outcome', async () => {
  await watched.post(toolCall('hidden', { path: '/hr/salaries.txt' }))
  const [refused] = await found({ argument: 'path=/hr/salaries.txt' })
  expect([refused.allowed, refused.outcome]).toEqual([false, undefined])
})

test('an outcome says whether the call succeeded and how long it took', async () => {
  for (const name of ['throws', 'fails', 'slow']) await watched.post(toolCall(name))
  const [slow] = await found({ tool: 'slow', outcome: 'succeeded' })
  expect(slow.callMs).toBeGreaterThanOrEqual(slowMs - 1)
  expect(await stack.client.decision(slow.id)).toEqual(slow)
  expect(await found({ outcome: 'failed' })).toMatchObject([{ tool: 'fails', outcome: 'failed' }])
  expect(await found({ outcome: 'no_result', method: 'tools/call' })).toMatchObject([{ tool: 'throws' }])

  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token }
  const { stdout } = await runCommand(['decisions', '--argument', 'limit=4', '--outcome', 'succeeded'], {
    env,
  })
  expect(stdout).toMatch(/OUTCOME +ARGUMENTS\n.* succeeded in \d+ ms +{"limit":"4"}\n$/)

  let csv = ''
  for await (const text of stack.client.exportDecisions('csv', { outcome: 'failed' })) csv += text
  expect(csv).toMatch(
    /"toolset","prompt","resource","arguments","outcome","callMs".*\r\n.*,"failed",\d+,*\r\n$/,
  )
})

test('a result counts though another bridge sees it', async () => {
  const [first, second] = [stack.services.authzBridge.running, await stack.addBridge()].map(({ address }) =>
    stack.keep(connectBridge(address)),
  )
  const { metadata } = await first.check(await checkRequest(stack, 'watched', 'alice', toolCall('asks')))
  const result = Buffer.from('{"resultType":"input_required"}')
  await second.checkResponse({
    serviceNames: [],
    method: 'tools/call',
    metadata: { authz: metadata },
    result,
  })
  expect(await found({ outcome: 'incomplete' })).toMatchObject([{ tool: 'asks' }])
})
