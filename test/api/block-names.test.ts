import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { patienceMs } from '@toolplane/route-service/writes/ask-log'
import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

// A write goes on without a log that is slow, as a busy machine's may be.
patienceMs.write = patienceMs.plan

let stack
beforeAll(async () => {
  stack = await startStack()
  const agentClients = { 'helper-c': 'helper', scout: 'ranger', 'scout-c': 'scout' }
  await stack.apply(
    route('docs', stack.keep(await startUpstream()).url),
    grant('all', 'docs', ['user:*', 'user:zed@example.com', 'agent:helper-c']),
    team('ops', ['service_account:ci', 'user:both', 'service_account:both']),
    manifest('GatewayPolicy', defaultGatewayKey, { agentClients }),
  )
  await stack.session('docs', 'zed', { claims: { preferred_username: 'zed@example.com' } })
  await stack.session('docs', 'yan', { claims: { preferred_username: 'zed' } })
  await eventually(async () => (await stack.client.decisions({ caller: 'user:yan' })).items.length > 0)
})
afterAll(() => stack?.stop())

const block = (...subjects) => manifest('Block', 'out', { subjects })
const plan = (...subjects) => stack.client.apply(block(...subjects), { dryRun: true })

test.each([
  ['agent:helper-c', 'agent:helper'],
  ['user:zed@example.com', 'user:zed'],
  ['user:ci', 'service_account:ci'],
  ['user:helper', 'agent:helper'],
  ['service_account:yan', 'user:yan'],
  ['agent:zed', 'user:zed'],
])('a Block of %s is refused unless %s is blocked too', async (given, known) => {
  await expect(stack.apply(block(given))).rejects.toMatchObject({
    status: 422,
    message: expect.stringContaining(` ${known}; block that, or both`),
  })
  expect((await plan(given, known)).changes).toHaveLength(1)
})

test.each(['user:zed', 'agent:scout', 'user:both', 'user:stranger', 'service_account:ci'])(
  '%s, which is known itself or like no one, can be blocked alone',
  async (subject) => expect((await plan(subject)).changes).toHaveLength(1),
)

test('a Block is stored when display names cannot be read, and can then be restated', async () => {
  const postgres = new pg.Client(stack.environment.DATABASE_URL)
  await postgres.connect()
  onTestFinished(() => postgres.end())
  const warned = async () =>
    (await stack.apply(block('user:zed@example.com'))).warnings.map(({ message }) => message).join('\n')
  await postgres.query('alter table decision_names rename text to away')
  expect(await warned()).toContain('could not be read')
  await postgres.query('alter table decision_names rename away to text')
  expect(await warned()).toContain('blocking user:zed@example.com does not block user:zed')
})
