import { changesOfWrite, World } from '@toolplane/model'
import { patienceMs } from '@toolplane/route-service/writes/ask-log'
import { createWriter } from '@toolplane/route-service/writes/writer'
import { openDatabase } from '@toolplane/store'
import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

// A write goes on without a log that is slow, as a busy machine's may be.
const realPatienceMs = patienceMs.write
patienceMs.write = patienceMs.plan

let stack
let url
beforeAll(async () => {
  stack = await startStack()
  url = stack.keep(await startUpstream({ tools: ['get_doc', 'cut, paste'] })).url
  await stack.apply(route('docs', url), grant('all', 'docs', ['user:*']))
  await eventually(async () => (await stack.client.tools('docs')).catalogued)
})
afterAll(() => stack?.stop())

const run = (args, input = '') =>
  runCommand(args, {
    input,
    env: { TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token },
  })
const block = (name, ...subjects) => manifest('Block', name, { subjects })
const problemsOf = (promise) =>
  promise.then(
    () => [],
    ({ problem }) => problem.errors,
  )
const statusAs = async (subject) =>
  (await stack.post('docs', subject, { ...toolCall(''), method: 'ping' })).status

async function logged(subject) {
  await stack.session('docs', subject)
  await eventually(async () => (await stack.client.decisions({ caller: subject })).items.length > 0)
}

/** Creates an object as an earlier release did, with no check for slips. */
async function storeUnchecked(object) {
  const database = await openDatabase(stack.environment)
  const follower = { catchUp: async (_, head) => World.of(head.revision, []), advance() {} }
  await createWriter(database, follower).commit({ actor: 'user:admin' }, (world, now) =>
    changesOfWrite(world, { manager: 'api', edits: [{ ref: object, object }] }, now),
  )
  await database.close()
}

const two = 'user:bob, user:eve'
const filtered = (toolFilter) => route('x', 'http://a.example/', { toolFilter })

test.each([
  ['spec.subjects[1]', block('x', 'user:al', two)],
  ['spec.members[0]', team('x', [two])],
  ['spec.subjects[0]', grant('x', 'docs', [two])],
  ['spec.subjects[0]', grant('x', 'docs', ['team:a, team:b'])],
  ['spec.tools[0]', grant('x', 'docs', ['user:al'], { tools: ['get_*, list_*'] })],
  ['spec.subjects[0]', manifest('AgentGrant', 'x', { agent: 'bot', subjects: [two] })],
  ['spec.agent', manifest('AgentGrant', 'x', { agent: 'bot, helper', subjects: ['user:al'] })],
  ['spec.subjects[0]', manifest('RoleGrant', 'x', { role: 'viewer', subjects: [two] })],
  ['spec.subjects[0]', manifest('ClusterRoleGrant', 'x', { role: 'viewer', subjects: [two] })],
  ['spec.toolFilter.deny[0]', filtered({ deny: ['delete_*, drop_*'] })],
  ['spec.toolFilter.allow[0]', filtered({ allow: ['get_* list_*'] })],
])('a slip in %s is refused by apply, plan and put (%#)', async (field, slipped) => {
  const { client } = stack
  for (const write of [
    () => client.apply(slipped),
    () => client.apply(slipped, { dryRun: true }),
    () => client.put(slipped),
  ])
    expect(await problemsOf(write())).toMatchObject([
      { field, message: expect.stringContaining('more than one') },
    ])
})

test('the command names the line of an over-indented dash, and refuses slips in its arguments', async () => {
  const text = `apiVersion: toolplane.dev/v1alpha1
kind: Block
metadata: {name: leavers}
spec:
  subjects:
    - user:bob
      - user:eve
`
  const refused = (cause) => ({ code: 1, stdout: '', stderr: expect.stringMatching(cause) })
  expect(await problemsOf(stack.apply(text))).toMatchObject([{ line: 6 }])
  expect(await run(['apply', '-f', '-'], text)).toEqual(refused(/<stdin>:6: Block leavers: .*dash/))
  expect(await run(['block', two])).toEqual(refused(/more than one subject/))
  expect(await run(['grant', 'user:al', 'docs', '--tools', 'get_*,list_*'])).toEqual(
    refused(/more than one name/),
  )
})

test("a catalogued tool's name and a caller's id are no slips, however odd", async () => {
  await stack.apply(grant('odd', 'docs', ['user:al'], { tools: ['cut, paste'] }))
  await logged('user:Doe, Jo')
  await stack.apply(block('odd', 'user:Doe, Jo'))
  expect(await statusAs('user:Doe, Jo')).toBe(403)
})

test('an object that was stored with a slip opens, exports, applies and can be narrowed', async () => {
  const object = { kind: 'Block', namespace: '', name: 'old', spec: { subjects: [two, 'user:kim'] } }
  await storeUnchecked(object)
  expect((await stack.get('Block', 'old')).spec).toEqual(object.spec)
  const { items } = await stack.client.exportState()
  expect(items).toContainEqual(block('old', two, 'user:kim'))
  expect((await stack.apply(items)).changes).toEqual([])
  expect((await run(['unblock', 'user:kim'])).code).toBe(0)
  expect((await run(['unblock', two])).stdout).toContain('Block old deleted')
})

test('a Block in another case than the log has is refused, even if a grant has the same mistake', async () => {
  await logged('user:conny@example.com')
  await stack.apply(grant('typo', 'docs', ['user:Conny@Example.com']))
  expect(await run(['block', 'user:Conny@Example.com'])).toEqual({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('the decision log has user:conny@example.com'),
  })
  expect(await problemsOf(stack.client.put(block('conny', 'user:CONNY@example.com')))).toHaveLength(1)
  const { warnings } = await stack.apply(block('conny', 'user:conny@example.com'))
  expect(warnings[0].message).toContain('does not block user:Conny@Example.com')
  expect(await statusAs('user:conny@example.com')).toBe(403)
})

test('a Block in another case than a Team or the log has is refused, unless both are blocked', async () => {
  await stack.apply(team('ops', ['user:dana']))
  await logged('user:Émile')
  expect(await problemsOf(stack.apply(block('cases', 'user:Dana', 'user:émile')))).toMatchObject([
    { field: 'spec.subjects[0]', message: expect.stringContaining('team has user:dana') },
    { field: 'spec.subjects[1]', message: expect.stringContaining('log has user:Émile') },
  ])
  await stack.apply(block('cases', 'user:Dana', 'user:dana'))
})

test('a tenant learns nothing from a Block of who is known', async () => {
  await logged('user:lee')
  await stack.apply(manifest('RoleGrant', 'own/tess', { role: 'admin', subjects: ['user:tess'] }))
  const tess = await stack.clientAs('tess')
  for (const subject of ['user:Lee', two])
    await expect(tess.apply(block('x', subject))).rejects.toMatchObject({ status: 403 })
})

test('a write shows every warning that its plan does', async () => {
  const manifests = [
    grant('warned', 'docs', ['user:nobody', 'team:absent', 'agent:bot'], { tools: ['lsit_*'] }),
    route('lost', url, { toolGatewayRef: { name: 'absent' } }),
    block('warned', 'user:no-one'),
  ]
  const input = JSON.stringify(manifests)
  const { stdout, stderr } = await run(['plan', '-f', '-'], input)
  for (const text of [
    'user:nobody',
    'team:absent',
    "agent bot's",
    'lsit_*',
    'default/lost is not',
    'user:no-one',
  ])
    expect(stderr).toContain(text)
  const applied = (await run(['apply', '-f', '-'], input)).stderr
  // The plan has this one under its gains.
  const [warning, gain] = /^warning: (.* will also have .*)\n/m.exec(applied)
  expect(stdout).toContain(gain)
  expect(applied.replace(warning, '')).toBe(stderr)
  expect((await run(['block', 'user:nemo'])).stderr).toContain('no decision in the log names user:nemo')
  expect((await stack.client.put(block('put', 'user:outis'))).status.warnings).toContainEqual(
    expect.objectContaining({ code: 'unseen-subject' }),
  )
})

test.each([
  ['fails', 'alter table decision_subjects rename to away', 'alter table away rename to decision_subjects'],
  ['hangs', 'begin; lock table decision_subjects', 'rollback'],
])('a Block is stored, with warnings, when the log %s', async (name, spoil, mend) => {
  patienceMs.write = realPatienceMs
  await stack.apply(team(name, [`user:${name.toUpperCase()}`]))
  const postgres = new pg.Client(stack.environment.DATABASE_URL)
  await postgres.connect()
  await postgres.query(spoil)
  onTestFinished(() => postgres.query(mend).then(() => postgres.end()))
  const { warnings } = await stack.apply(block(name, `user:${name}`))
  expect(warnings.map(({ message }) => message)).toEqual(
    expect.arrayContaining([
      expect.stringContaining('could not be read'),
      expect.stringContaining('differs in case'),
    ]),
  )
  expect(await statusAs(`user:${name}`)).toBe(403)
})
