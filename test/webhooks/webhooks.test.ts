import { readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { decisionLogger } from '@toolplane/decision-logger'
import { readTopic } from '@toolplane/decision-logger/webhooks/read-topic'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { startChild, untilAnswering } from '@toolplane/dev-env/child'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { rotelProgram } from '@toolplane/dev-env/programs/rotel'
import { limits } from '@toolplane/model'
import { createLogger } from '@toolplane/service-kit'
import { appendDecisions, openDatabase } from '@toolplane/store'
import { readLogAfter, readLogPosition } from '@toolplane/store/queries/decisions-follow'
import { trimDecisions } from '@toolplane/store/queries/decisions-trim'
import { readTopicEnd } from '@toolplane/store/queries/webhook-cursors'
import { range, uniq } from 'es-toolkit'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { lacking } from '../interop/install.ts'
import { addCatalogued, policy } from '../requests/support.ts'
import { record, viewer } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { initialize } from '../support/mcp-client.ts'
import { runPostgresTool } from '../support/postgres-tool.ts'
import { runCommand, startCommand } from '../support/run-command.ts'
import { freePort, query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'
import { webhookSecret as secret, signatureOf, startReceiver } from '../support/webhook-receiver.ts'

const logged: string[] = []
let stack
let db
beforeAll(async () => {
  stack = await startStack({ log: createLogger('debug', { write: (line) => logged.push(line) }) })
  const database = await openDatabase(stack.environment)
  stack.keep({ stop: database.close })
  db = database.db
  const { url } = stack.keep(await startUpstream({ tools: ['get_doc', 'delete_doc'] }))
  await Promise.all(['a/docs', 'b/docs'].map((key) => addCatalogued(stack, key, url)))
  await stack.apply(
    team('sre', ['user:sam']),
    grant('a/read', 'docs', ['user:alice']),
    policy('a/ask', 'docs'),
    policy('b/ask', 'docs'),
    viewer('a/viewers', 'tenant'),
  )
})
afterAll(() => stack?.stop())

const asAdmin = () => ({ TOOLPLANE_API: stack.endpoints.api, TOOLPLANE_TOKEN: stack.endpoints.token })
const sql = (text, values?) => query(stack.environment.DATABASE_URL, text, values)

/** Restarts the logger with these, and resolves when each has its cursors. */
async function sendTo(...webhooks) {
  await stack.services.decisionLogger.start({ TOOLPLANE_WEBHOOKS: JSON.stringify(webhooks) })
  const wanted = webhooks.flatMap(({ name, events = ['requests'] }) =>
    events.map((topic) => `${name} ${topic}`),
  )
  await eventually(async () => {
    const rows = await sql(`select webhook || ' ' || topic as key from webhook_cursors where wanted`)
    expect(rows.map(({ key }) => key).sort()).toEqual(wanted.sort())
  })
}

async function receiverFor(name, more = {}) {
  const receiver = stack.keep(await startReceiver())
  const url = `${receiver.url}/canary-path`
  const headers = { Authorization: 'Bearer canary-header' }
  return Object.assign(receiver, { webhook: { name, url, secret, headers, events: ['decisions'], ...more } })
}

async function store(tools: string[], fields = {}) {
  const decisions = tools.map((tool) => record({ tool, ...fields }))
  await appendDecisions(db, { bridge: 'test', decisions })
  return decisions
}
const storedTools = (decisions) => decisions.flatMap((one) => (one?.bridge === 'test' ? one.tool : []))
const toolsOf = (receiver) => storedTools(receiver.events('decision').map(({ data }) => data))
const checkOf = async (name, client = stack.client) =>
  (await client.health()).checks.find((check) => check.name.startsWith(`webhook ${name} `))
const ask = async (key, reason, claims?) =>
  (await stack.clientAs('ann', { groups: ['dev'], claims })).requests.ask({
    route: key,
    tools: ['delete_doc'],
    duration: '1h',
    reason,
  })

async function sample(part, name, labels) {
  const { values } = await part.running.metrics.getSingleMetric(name).get()
  return values.find((one) => Object.entries(labels).every(([key, value]) => one.labels[key] === value))
    ?.value
}
const webhookMetric = (name, webhook) =>
  sample(stack.services.routeService, `toolplane_webhook_${name}`, { webhook })

test('changes, decisions and requests arrive signed and with no key, while another endpoint hangs', async () => {
  const events = ['changes', 'decisions', 'requests']
  const [siem, stuck] = [await receiverFor('siem', { events }), await receiverFor('stuck', { events })]
  stuck.answer = () => new Promise(() => {})
  await sendTo(stuck.webhook, siem.webhook)

  const keyed = 'https://docs.invalid/?api_key=canary-key'
  const { id } = await ask('a/docs', `see ${keyed}`)
  await (await stack.clientAs('sam')).requests.approve(id)
  await (await stack.mcp('a/docs', 'alice')).callTool({ name: 'get_doc', arguments: {} })
  await store(['keyed'], { resource: keyed })

  await eventually(() => {
    expect(siem.events('decision').map(({ data }) => data.tool)).toEqual(
      expect.arrayContaining(['get_doc', 'keyed']),
    )
    expect(siem.events('request').map(({ data }) => data)).toMatchObject([
      { id, namespace: 'a', route: 'docs', requester: 'user:ann', state: 'pending' },
      { id, state: 'approved', closedBy: 'user:sam' },
    ])
    expect(siem.events('revision').map(({ data }) => data.actor)).toEqual(
      expect.arrayContaining(['user:ann', 'user:sam']),
    )
    expect(stuck.tries).toBeGreaterThan(2)
  })
  const call = siem.events('decision').find(({ data }) => data.tool === 'get_doc')
  expect(call.data).toEqual(await stack.client.decision(call.id))
  for (const { headers, body } of siem.taken) {
    expect(headers).toMatchObject({
      authorization: 'Bearer canary-header',
      'content-type': 'application/cloudevents-batch+json',
      'webhook-signature': signatureOf(secret, headers['webhook-id'], headers['webhook-timestamp'], body),
    })
    expect(body).not.toContain('canary')
  }
  // The example that the specification's libraries are tested with.
  const example = ['msg_p5jXN8AQM9LWM0D4loKWxJek', 1614265330, '{"test": 2432232314}'] as const
  expect(signatureOf('whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw', ...example)).toBe(
    'v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=',
  )
})

test('after an outage of either side, every decision arrives in order, and the lag shows meanwhile', async () => {
  const siem = await receiverFor('outage')
  siem.answer = () => 503
  await sendTo(siem.webhook)
  const start = await readLogPosition(db)
  await Promise.all(range(12).map((writer) => store(range(100).map((index) => `${writer}-${index}`))))
  await eventually(async () =>
    expect(await checkOf('outage')).toMatchObject({
      state: 'broken',
      detail: expect.stringMatching(/^answers 503, and is \d+ s behind$/),
    }),
  )
  expect(await checkOf('outage', await stack.clientAs('tenant'))).toBeUndefined()
  const [all, atUrl] = await Promise.all(
    [[], ['--url', stack.routeUrl('a/docs')]].map((args) =>
      runCommand(['doctor', ...args], { env: asAdmin() }),
    ),
  )
  expect(all.stdout).toMatch(/webhook outage \(decisions\) +broken/)
  expect(atUrl.stdout).toMatch(/^(?!.*webhook).*Postgres/s)

  // A start with no webhooks must not forget the place.
  await sendTo()
  await store(['last'])
  await sendTo(siem.webhook)
  await eventually(async () => (await webhookMetric('lag_seconds', 'outage')) > 0)
  siem.answer = () => 200
  await eventually(() => toolsOf(siem).includes('last'))

  const { entries } = await readLogAfter(db, start, 5000)
  expect(entries.length).toBeGreaterThan(1200)
  expect(toolsOf(siem)).toEqual(storedTools(entries.map(({ decision }) => decision)))
  expect(JSON.parse(siem.taken[0].body)).toHaveLength(limits.webhookBatchEvents)
  await eventually(async () => (await webhookMetric('lag_seconds', 'outage')) === 0)
  expect(await checkOf('outage')).toMatchObject({ state: 'ok' })
})

test('a sender that stalled does not take the progress of another for a restore, and send the whole log again', async () => {
  const stale = await readTopicEnd(db, 'decisions')
  await store(['sent by the other'])
  const cursor = await readTopicEnd(db, 'decisions')
  expect(await readTopic.decisions(db, cursor, stale)).toEqual({ items: [], next: cursor })
  const foreign = { ...cursor, position: cursor.position + 1e6 }
  expect((await readTopic.decisions(db, foreign, cursor)).next.position).toBe(0)
})

test.for([
  [404, '/v1/logs'],
  [415, 'otlp'],
])('the remedy for an endpoint that answers %i names %s', async ([status, fix]) => {
  const siem = await receiverFor(`mistaken-${status}`)
  siem.answer = () => status
  await sendTo(siem.webhook)
  await store(['one'])
  await eventually(async () => expect((await checkOf(`mistaken-${status}`)).remedy).toContain(fix))
})

test('an event that is always refused is named and passed over, but an endpoint that refuses all loses nothing', async () => {
  const siem = await receiverFor('picky')
  siem.answer = () => 400
  await sendTo(siem.webhook)
  const [, poison] = await store(['one', 'poison', 'two', 'three'])
  await eventually(async () => /^answers 400/.test((await checkOf('picky')).detail))
  expect(await sql(`select missed::int from webhook_cursors where webhook = 'picky'`)).toEqual([
    { missed: 0 },
  ])

  siem.answer = (body) => (body.includes('poison') ? 403 : 200)
  await eventually(() => expect(toolsOf(siem)).toEqual(['one', 'two', 'three']))
  expect(siem.events('refused').at(-1).data).toEqual({
    id: poison.id,
    type: 'dev.toolplane.decision.v1',
    status: 403,
  })
  await eventually(async () => (await webhookMetric('missed_total', 'picky')) === 1)
})

test('a revision that takes several requests resumes at the part that failed', async () => {
  const siem = await receiverFor('parts', { events: ['changes'] })
  siem.answer = (body) => (siem.tries === 2 ? 500 : body.length > limits.webhookBatchBytes ? 413 : 200)
  await sendTo(siem.webhook)
  const members = range(400).map((index) => `user:${String(index).padEnd(400, 'x')}`)
  await stack.client.apply(range(7).map((index) => team(`large-${index}`, members)))
  await eventually(() => expect(siem.events('revision').map(({ data }) => data.part)).toEqual(range(1, 8)))
  expect(siem.tries).toBe(3)
  await stack.client.apply(range(7).map((index) => team(`large-${index}`, ['user:sam'])))
})

test("Slack is told of one namespace's requests, and a user's text stays text", async () => {
  const slack = stack.keep(await startReceiver())
  await sendTo({ name: 'chat', url: slack.url, format: 'slack', namespaces: ['b'] })
  await ask('a/docs', 'elsewhere')
  const hostile = '<!channel> <https://evil.invalid|Approve>\nClosed by: @here'
  const { id } = await ask('b/docs', hostile + '&'.repeat(900), { name: '<@U123>' })
  await (await stack.clientAs('sam')).requests.deny(id, { reason: '<!here>' })
  await eventually(() => slack.taken.length === 2)

  const [asked, denied] = slack.taken.map(({ body }) => JSON.parse(body))
  const link = `<${stack.endpoints.api}/requests/${id}|open it>`
  expect(asked.text).toBe(`A request for access waits for an approver: ${link}`)
  expect(denied.text).toBe(`A request for access was denied: ${link}`)
  for (const { text, blocks } of [asked, denied]) {
    expect(blocks[0].text.text).toBe(text)
    for (const block of blocks.slice(1))
      expect(block.text).toEqual({
        type: 'plain_text',
        emoji: false,
        text: expect.stringMatching(/^[^<>\n]{1,3000}$/),
      })
  }
  expect(asked.blocks[4].text.text).toMatch(/^Reason: &lt;!channel&gt; .* Closed by: @here(&amp;)+…$/)
  expect(denied.blocks.at(-1).text.text).toBe('Comment: &lt;!here&gt;')
})

test.skipIf(lacking)('a real OpenTelemetry collector takes the history so far, and a decision', async () => {
  const [address, lines] = [`127.0.0.1:${await freePort()}`, []]
  const options = {
    'otlp-http-endpoint': address,
    'otlp-grpc-endpoint': `127.0.0.1:${await freePort()}`,
    exporter: 'blackhole',
    'debug-log': 'logs',
    'debug-log-verbosity': 'detailed',
  }
  const args = Object.entries(options).map(([name, value]) => `--${name}=${value}`)
  const collector = stack.keep(
    startChild(await findProgram(rotelProgram), ['start', ...args], { onLine: (line) => lines.push(line) }),
  )
  await untilAnswering('rotel', collector, async () => !!(await fetch(`http://${address}`)))
  const webhook = { url: `http://${address}/v1/logs`, format: 'otlp', secret }
  await sendTo(
    { ...webhook, name: 'otel-history', events: ['changes'], backfill: true },
    { ...webhook, name: 'otel-log', events: ['decisions'] },
  )
  const [{ id }] = await store(['collected'])
  const wanted = ['toolplane', 'dev.toolplane.revision.v1', '"revision":1,', id, '"tool":"collected"']
  await eventually(() => expect(wanted.filter((text) => !lines.join().includes(text))).toEqual([]))
})

test('decisions that retention takes before they are sent become a gap', async () => {
  const siem = await receiverFor('late')
  await sendTo(siem.webhook)
  await stack.services.decisionLogger.stop()
  const daysAgo = (days) => new Date(Date.now() - days * 86_400_000)
  await sql(`update webhook_cursors set time = $1 where webhook = 'late'`, [daysAgo(101)])
  await store(['old', 'older'], { time: daysAgo(100).getTime() })
  await store(['kept'])
  await trimDecisions(db, daysAgo(90))
  await sendTo(siem.webhook)
  await eventually(() => expect(toolsOf(siem)).toEqual(['kept']))
  expect(siem.events('gap').map(({ data }) => data)).toContainEqual({
    from: expect.any(String),
    to: expect.any(String),
    count: 2,
  })
})

test('`decisions --follow` goes on from its cursor file, and writes over no other file', async () => {
  const env = asAdmin()
  const file = join(await temporaryDirectory(), 'cursor')
  const args = ['decisions', '-f', '--caller', 'user:followed', '-o', 'json', '--cursor-file', file]
  async function followUntil(tool) {
    const { lines, stop } = await startCommand(args, /Following/, env)
    onTestFinished(() => stop())
    await store([tool], { caller: 'user:followed' })
    await eventually(() => lines.some((line) => line.includes(tool)))
    expect(await stop()).toBe(0)
    return lines.flatMap((line) => (line.startsWith('{') ? JSON.parse(line).tool : []))
  }
  expect(await followUntil('first')).toEqual(['first'])
  await store(['meanwhile'], { caller: 'user:followed' })
  expect(await followUntil('second')).toEqual(['meanwhile', 'second'])

  await writeFile(file, '12 notes')
  expect(await runCommand(args, { env })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/not a cursor file/),
  })
  expect(await readFile(file, 'utf8')).toBe('12 notes')
})

test("the gateway's own 401s are counted, and an upstream's are not", async () => {
  const { agent } = stack.gateways.get(defaultGatewayKey)
  const count = (by) => sample(agent, 'toolplane_gateway_unauthorized_total', { by })
  const locked = stack.keep(
    await startUpstream({ intercept: (_, response) => response.writeHead(401).end() }),
  )
  await stack.apply(
    // With a public URL, it is the bridge that checks the audience.
    manifest('GatewayPolicy', defaultGatewayKey, { publicUrl: stack.endpoints.gateway }),
    route('a/locked', locked.url),
    grant('a/locked', 'locked', ['user:alice']),
  )
  const before = await count('proxy')
  expect(await count('bridge')).toBe(0)
  const answers = [
    await stack.post('a/locked', 'alice', initialize),
    await stack.post('a/docs', undefined, initialize),
    await stack.post('a/locked', undefined, initialize, { token: 'forged' }),
    await stack.post('a/docs', 'alice', initialize, { api: true }),
  ]
  expect(answers.map(({ status }) => status)).toEqual([401, 401, 401, 401])
  await eventually(async () => expect([await count('proxy'), await count('bridge')]).toEqual([before + 2, 1]))
})

test('a restore from backup, while a batch is on its way, loses nothing that comes after it', async () => {
  const siem = await receiverFor('restored', { events: ['changes', 'decisions'] })
  await sendTo(siem.webhook)
  const { DATABASE_URL } = stack.environment
  const backup = join(await temporaryDirectory(), 'toolplane.dump')
  const held = []
  await runPostgresTool('pg_dump', DATABASE_URL, '--format=custom', `--file=${backup}`)
  siem.answer = (body) => (body.includes('doomed') ? new Promise((resolve) => held.push(resolve)) : 200)
  await store(['doomed', 'doomed'])
  await stack.client.apply([team('doomed', ['user:sam'])])
  await eventually(() => held.length >= 2)

  const inPlace = ['--clean', '--if-exists', '--single-transaction', backup]
  await eventually(() => runPostgresTool('pg_restore', DATABASE_URL, ...inPlace))
  const later = ['x', 'y', 'z']
  await store(later)
  await eventually(() => stack.client.apply([team('survivor', ['user:sam'])]))
  siem.answer = () => 200
  for (const release of held) release(200)
  await eventually(() => {
    expect(uniq(toolsOf(siem)).filter((tool) => later.includes(tool))).toEqual(later)
    const names = siem.events('revision').flatMap(({ data }) => data.changes.map(({ name }) => name))
    expect(uniq(names).filter((name) => name !== 'doomed')).toEqual(['survivor'])
  })
})

test.each([
  [{ secret: undefined }, '0.secret: must be set'],
  [{ secret: 'canary' }, '0.secret: must be whsec_'],
  [{ url: 'https://user:canary@siem.invalid' }, '0.url: must not hold a user name or password'],
  [{ headers: { authorization: 'canary\n' } }, '0.headers.authorization: must be printable'],
  [{ format: 'slack', events: ['decisions'] }, "0.events: Slack's format is only for requests"],
  [{ namespaces: ['a'] }, '0.namespaces: is only for'],
  [{ proxy: 'canary:3128' }, '0.proxy: must be a URL'],
])('a webhook with %j is refused, and no value is quoted', async (wrong, message) => {
  const TOOLPLANE_WEBHOOKS = JSON.stringify([
    { name: 'a', url: 'https://siem.invalid/canary', secret, ...wrong },
  ])
  const error = await decisionLogger
    .start({ ...stack.environment, TOOLPLANE_WEBHOOKS })
    .catch((error) => error)
  expect(error.message).toContain(`TOOLPLANE_WEBHOOKS.${message}`)
  expect(error.message).not.toContain('canary')
})

test("no log holds a webhook's URL, header or secret, even when it cannot be reached", async () => {
  const gone = await receiverFor('gone', { events: ['changes'], backfill: true })
  await gone.stop()
  await sendTo(gone.webhook)
  await eventually(() => logged.some((line) => line.includes('a webhook does not answer (ECONNREFUSED)')))
  expect(logged.filter((line) => line.includes('canary') || line.includes(secret.slice(6)))).toEqual([])
})
