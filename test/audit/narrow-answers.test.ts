import { afterAll, beforeAll, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { eventually } from '../support/eventually.ts'
import { fileTools, under, untilToolsCount } from '../support/file-tools.ts'
import { grant, route } from '../support/manifests.ts'
import { rpc, toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const key = 'default/files'
let stack
beforeAll(async () => {
  stack = await startStack()
  const upstream = stack.keep(await startUpstream({ tools: fileTools, prompts: [{ name: 'summarise' }] }))
  await stack.apply(route(key, upstream.url))
  await untilToolsCount(stack, key)
})
afterAll(() => stack?.stop())

const to = (name, spec, suffix = '') => grant(name + suffix, 'files', [`user:${name}`], spec)
const reading = (...directories) => ({ tools: ['read_file'], arguments: under(...directories) })
const plan = (manifest) => stack.client.apply(manifest, { dryRun: true })
const brief = (items) =>
  items.map(({ tool, only, except }) => [tool, only, except].filter(Boolean).join(' | '))
async function run(args, input = '') {
  const env = {
    TOOLPLANE_API: stack.endpoints.api,
    TOOLPLANE_TOKEN: await stack.token('admin', { api: true }),
  }
  return runCommand(args, { env, input })
}

test.each([
  [{ arguments: {} }, 'must have 1 to 32 rules'],
  [{ arguments: null }, 'has no value'],
  [{ arguments: { path: {} } }, 'must have under, oneOf, min or max'],
  [{ arguments: under('docs') }, 'must be an absolute path'],
  [{ arguments: under('/srv/docs/*') }, 'not a glob'],
  [{ arguments: { path: { under: ['/a'], max: 1 } } }, 'cannot hold'],
  [{ arguments: { 'a..b': { max: 1 } } }, "must be an argument's name"],
  [{ arguments: JSON.parse('{"__proto__": {"max": 1}, "limit": {"max": 1}}') }, '__proto__'],
  [{ readOnly: false }, 'can be false only beside tools'],
  [{ prompts: [] }, 'spec.prompts'],
  [
    { prompts: Array.from({ length: 101 }, (_, at) => `${at}`.padEnd(1000, 'x')) },
    'at most 100000 characters',
  ],
])('a grant that could be misread is refused, case %#', async (spec, message) => {
  const { problem } = await plan(stringify(to('bad', spec))).catch((error) => error)
  expect(JSON.stringify(problem)).toContain(message)
})

test('a looser rule is a gain and a tighter one a loss, also in a rollback', async () => {
  const { revision } = await stack.apply(to('ann', reading('/srv/docs')))
  const changeTo = async (spec) => {
    const { gained, lost } = (await plan(to('ann', spec))).access
    return [brief(gained), brief(lost)]
  }
  const docs = 'path under /srv/docs'
  expect(await changeTo(reading('/srv'))).toEqual([[`read_file | path under /srv | ${docs}`], []])
  expect(await changeTo({ tools: ['read_file'] })).toEqual([[`read_file | ${docs}`], []])
  expect(await changeTo(reading('/srv/docs/'))).toEqual([[], []])
  expect(await changeTo({ ...reading('/srv/docs'), prompts: ['s*'] })).toEqual([['prompt:s*'], []])
  const tighter = await stack.apply(to('ann', reading('/srv/docs/public')))
  expect(tighter.access).toMatchObject({ gained: [], lost: [{ only: docs, except: `${docs}/public` }] })
  const { access } = await stack.client.rollback({ toRevision: revision }, { dryRun: true })
  expect(access).toEqual({ gained: tighter.access.lost, lost: [] })
})

test('a plan says which tools a rule leaves out, and what it does not hold back', async () => {
  const { stdout, stderr } = await run(
    ['plan', '-f', '-'],
    stringify(to('bob', { arguments: under('/srv/docs') })),
  )
  expect(stdout).toContain(
    'user:bob on default/files (only with path under /srv/docs): copy_file, read_file, write_file',
  )
  expect(stderr).toContain('lack an argument that it rules: path (read_many)')
  expect(stderr).toContain('may name a path: destination (copy_file)')
  const { warnings } = await plan(to('bob', { readOnly: true }))
  expect(warnings.map(({ code }) => code)).toEqual(
    expect.arrayContaining(['unlisted-gain', 'unpinned-read-only']),
  )
})

test('the command writes a narrow grant, and no answer shows it as more', async () => {
  const flags = ['--read-only', '--under', 'path=/srv/docs', '--max', 'limit=9', '--prompts', 'summarise']
  expect(await run(['grant', 'user:cy', 'files', ...flags])).toMatchObject({ code: 0 })
  const { client } = stack
  const only = 'limit at most 9, path under /srv/docs'
  const ofCy = ({ items }) => items.filter(({ subject }) => subject === 'user:cy')
  for (const answer of [
    client.whoCan({ route: key }),
    client.whatCan({ subject: 'user:cy' }),
    client.accessReport({}),
  ])
    expect(brief(ofCy(await answer))).toEqual(['prompt:summarise', `read_file | ${only}`])
  const [{ allowed, narrow }] = ofCy(await client.accessGrid({ route: key }))
  expect([allowed.length, brief(narrow)]).toEqual([1, ['prompt:summarise', `read_file | ${only}`]])
  const [grants, table, csv, bare, fitting, other] = await Promise.all([
    run(['get', 'toolgrants']),
    run(['what-can', 'user:cy']),
    run(['who-can', 'files', '--export', 'csv']),
    run(['explain', 'user:cy', 'files', 'read_file']),
    run(['explain', 'user:cy', 'files__read_file', '--arguments', '{"path": "/srv/docs/a", "limit": 1}']),
    run(['explain', 'user:cy', 'files', 'write_file']),
  ])
  expect(grants.stdout).toContain(`all read-only tools, only with ${only}; the prompts "summarise"`)
  expect(table.stdout).toContain(`read_file (only with ${only})`)
  expect(csv.stdout).toContain(`]","${only}"`)
  expect(bare.stdout).toMatch(/^Refused \(argument_not_allowed\).*NO +arguments/s)
  expect(fitting.stdout).toMatch(new RegExp(`Allowed.*only with ${only}`, 's'))
  expect(other.stdout).toContain('covers only read-only tools')
})

test('a report gives each set of rules its own stretch of time, across pages', async () => {
  const from = new Date().toISOString()
  const wider = (expiresAt?) => to('di', { tools: ['read_file'], expiresAt }, '-briefly')
  await stack.apply(to('di', reading('/a')), wider())
  const expiresAt = new Date(Date.now() + 1000).toISOString()
  const { revision } = await stack.apply(wider(expiresAt))
  // An expiry that has passed by the time it is stored ends the grant then.
  const end = [expiresAt, (await stack.client.revision(revision)).time].sort()[1]
  await eventually(() => Date.now() > Date.parse(end) + 5)
  const spans = []
  for (let page = { next: undefined }; page; page = page.next && page) {
    page = await stack.client.accessReport({ from, limit: 1, cursor: page.next })
    spans.push(...page.items.filter(({ subject }) => subject === 'user:di'))
  }
  expect(spans.map(({ only, until }) => [only, until > end || until])).toEqual([
    [undefined, end],
    ['path under /a', true],
  ])
})

test('unused access is cut down with its rules and prompts kept', async () => {
  const [rules, prompts] = [under('/srv'), ['summarise']]
  await stack.apply(
    to('ed', { arguments: rules }),
    to('flo', { readOnly: true, prompts }),
    to('gil', { prompts }),
  )
  const since = new Date(Date.now() + 1).toISOString()
  await eventually(() => new Date().toISOString() > since)
  const getPrompt = rpc('prompts/get', { name: 'summarise' })
  for (const [name, body] of [
    ['ed', toolCall('read_file', { path: '/srv' })],
    ['flo', getPrompt],
    ['gil', getPrompt],
  ])
    expect((await (await stack.session(key, name)).post(body)).status).toBe(200)
  const found = async () =>
    (await stack.client.unused({ since })).items.filter(({ name }) => /^(ed|flo|gil)$/.test(name))
  await eventually(async () => (await found()).every(({ used }) => used))
  expect((await found()).map(({ unusedTools, narrower }) => [unusedTools, narrower.spec])).toEqual([
    [['copy_file', 'write_file'], to('ed', { tools: ['read_file'], arguments: rules }).spec],
    [['read_file', 'read_many'], to('flo', { prompts }).spec],
  ])
  const [{ id }] = (await stack.client.decisions({ caller: 'user:gil', method: 'prompts/get' })).items
  expect((await stack.client.explainDecision(id)).steps.at(-1)).toMatchObject({
    step: 'prompts',
    passed: true,
  })
})

test('who-can takes a prompt or a resource as its rows print them', async () => {
  await stack.apply(
    to('p-glob', { prompts: ['summ*'] }),
    to('p-glob', { prompts: ['other'], resources: ['docs://a/*'] }, '-more'),
    to('p-tools', { tools: ['*'] }),
    to('p-whole', {}),
  )
  const who = async (tool) =>
    (await stack.client.whoCan({ route: key, tool })).items
      .filter(({ subject }) => subject.startsWith('user:p-'))
      .map(({ kind, via }) => [kind, ...via.map(({ grant }) => grant.split('/')[1])].join(' '))
  expect(await who('prompt:summarise')).toEqual(['prompt p-glob', 'prompt p-whole'])
  expect(await who('resource:docs://a/1')).toEqual(['resource p-glob-more', 'resource p-whole'])
  expect(await who('resource:docs://a/../b')).toEqual(['resource p-whole'])
})

test('a plan warns of a prompt that the server does not have', async () => {
  const { warnings } = await plan(to('hal', { prompts: ['summarise', 'summarize'] }))
  expect(warnings.filter(({ code }) => code === 'unmatched-entry').map(({ message }) => message)).toEqual([
    '"summarize" in ToolGrant default/hal matches no known prompt',
  ])
})

test('a suggested grant never undoes a rule', async () => {
  const rules = under('/srv/docs')
  await stack.apply(to('ivy', { tools: ['read_*'], arguments: rules }), to('jo', reading('/srv/docs')))
  const suggested = async (name, tool, args = {}) => {
    const question = { subject: `user:${name}`, route: key, tool, arguments: JSON.stringify(args) }
    return (await stack.client.explain(question)).remedy?.[0].spec
  }
  const writing = to('ivy', { tools: ['write_file'], arguments: rules }).spec
  expect(await suggested('ivy', 'write_file')).toEqual(writing)
  expect(await suggested('ivy', 'write_file', { path: '/srv/docs/a' })).toEqual(writing)
  const exact = to('ivy', { tools: ['write_file'], arguments: { path: { oneOf: ['/etc/a'] } } }).spec
  expect(await suggested('ivy', 'write_file', { path: '/etc/a' })).toEqual(exact)
  expect(await suggested('ivy', 'read_many')).toBeUndefined()
  expect(await suggested('jo', 'read_many')).toEqual(to('jo', { tools: ['read_many'] }).spec)
})

test("a logged refusal fails at the rule, and one's own tools show it", async () => {
  await stack.apply(to('kim', reading('/srv/docs')))
  const { message } = await (await stack.session(key, 'kim')).post(toolCall('read_file', { path: '/etc' }))
  const { steps } = await eventually(() => stack.client.explainDecision(message.error.data.decisionId))
  expect(steps.filter(({ passed }) => !passed)).toMatchObject([
    { step: 'arguments', message: 'it is allowed only with path under /srv/docs' },
  ])
  const env = { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: await stack.token('kim', { api: true }) }
  expect((await runCommand(['tools', '--mine'], { env })).stdout).toContain(
    'read_file (only with path under /srv/docs)',
  )
})
