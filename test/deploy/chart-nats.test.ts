import { connect } from '@nats-io/transport-node'
import { newSecrets } from '@toolplane/cli/release/secrets'
import { Teardown } from '@toolplane/dev-env/boot/teardown'
import {
  Bus,
  changeStream,
  decisionStream,
  ensureStream,
  gatewayReportChannel,
  gatewayToken,
  readPointer,
  readTable,
  TableWriter,
} from '@toolplane/events'
import { definitionReader, serveDefinitions } from '@toolplane/events/definitions'
import { replyAtLength, requestAtLength } from '@toolplane/events/long-replies'
import { agentProbes, proberProbes } from '@toolplane/events/probes'
import { countedCallsChannel, handoverChannel } from '@toolplane/events/rate-counts'
import {
  listMemberSessions,
  mailChannel,
  readMemberSession,
  writeMemberSession,
} from '@toolplane/events/toolset-sessions'
import { readDefinition, tableDigest } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { render, withIssuer } from '../support/chart.ts'
import { startNode } from '../support/chart-pods.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'

const teardown = new Teardown()
// Unquoted, NATS would read this one as a number.
const secrets = { ...newSecrets(), NATS_GATEWAY_PASSWORD: '10k' }
const table = { gateway: 'tool-gateway/main', routes: [] }
const pointer = { gateway: table.gateway, digest: tableDigest(table), revision: 1 }
const readsPointers = '$JS.API.STREAM.MSG.GET.KV_toolplane-plan-pointers'
let server: string
let control: Bus

async function busAs(user: string) {
  const NATS_PASSWORD = secrets[`NATS_${user.toUpperCase()}_PASSWORD`]
  const bus = new Bus({ NATS_URL: [server], NATS_USER: user, NATS_PASSWORD, NATS_REPLICAS: 1 }, testLog)
  teardown.add(() => bus.close())
  await eventually(() => !bus.unready())
  return bus
}

function heardBy({ connection }: Bus, subject: string) {
  const subjects: string[] = []
  connection.subscribe(subject, {
    callback: (error, message) => void subjects.push(error?.message ?? message.subject),
  })
  return subjects
}

beforeAll(async () => {
  const node = await startNode(teardown, await render(withIssuer), secrets)
  await node.start('nats')
  server = node.address('nats', 4222)
  control = await busAs('control')
  for (const stream of [changeStream, decisionStream]) await ensureStream(control, stream)
  await (await TableWriter.open(control)).publish(table, pointer)
})
afterAll(teardown.stop)

test('no one gets in without a password', async () => {
  await expect(connect({ servers: server })).rejects.toThrow(/authorization/i)
})

test('a gateway reads its route table and reports', async () => {
  const gateway = await busAs('gateway')
  expect((await readPointer(gateway, gatewayToken(table.gateway))).pointer).toEqual(pointer)
  expect(await readTable(gateway, pointer)).toEqual(table)
  const heard = heardBy(control, gatewayReportChannel().subject)
  await control.connection.flush()
  gateway.publish(gatewayReportChannel(table.gateway), { gateway: table.gateway, replica: 'one' })
  await eventually(() => heard.length === 1)
})

test.for([
  ['prober', proberProbes, { upstream: { url: '', transport: 'http' } }],
  ['gateway', agentProbes(table.gateway), { fingerprint: '' }],
])('a %s answers probes, at any length', async ([user, channel, request]) => {
  const bounds = { timeoutMs: 30_000, maxBytes: Infinity }
  const ask = () => requestAtLength(control, channel, { ...request, allowedUpstreams: [] }, bounds)
  await expect(ask()).rejects.toThrow(/no responders/)
  const [bus, text] = [await busAs(user), 'é'.repeat(1_000_000)]
  replyAtLength(bus, channel, async () => text)
  await bus.connection.flush()
  expect((await ask()) === text).toBe(true)
})

test.for(['bridge', 'toolsets'])('user %s reads definitions, at any length', async (user) => {
  const tools = [...'abcdef'].map((name) => readDefinition({ name, description: 'x'.repeat(190_000) }))
  const stored = new Map(tools.map(({ digest, json }) => [digest, json]))
  serveDefinitions(control, async () => stored)
  await control.connection.flush()
  expect((await definitionReader(await busAs(user))([...stored.keys()])).size).toBe(6)
})

test('toolset-servers share sessions and mail, out of reach of the other accounts', async () => {
  const [one, other] = [await busAs('toolsets'), await busAs('toolsets')]
  const session = { serverId: 'docs', session: 'id', version: '2025-11-25' }
  const [heard, overheard] = [other, control].map((bus) => heardBy(bus, mailChannel.subject))
  await writeMemberSession(one, 'client', session, (await readMemberSession(one, 'client', 'docs')).seq)
  expect(await listMemberSessions(other, 'client')).toEqual([session])
  one.publish(mailChannel, { address: '', id: '', index: 0, last: true, text: '' })
  await eventually(() => expect(heard).toEqual([mailChannel.subject]))
  await control.connection.flush()
  expect(overheard).toEqual([])
})

test('bridges share their counts of calls, out of reach of the other accounts', async () => {
  const [one, other] = [await busAs('bridge'), await busAs('bridge')]
  const subjects = [countedCallsChannel.subject, handoverChannel('other').subject]
  const [heard, overheard] = [other, control].map((bus) => heardBy(bus, 'toolplane.bridge.rates.*'))
  await other.connection.flush()
  for (const subject of subjects) one.connection.publish(subject)
  await eventually(() => expect(heard).toEqual(subjects))
  await control.connection.flush()
  expect(overheard).toEqual([])
})

const forNone = [
  'toolplane.probe.prober.ask',
  'toolplane.probe.gateway.x.ask',
  'toolplane.changes',
  'toolplane.report.tuples',
  'toolplane.plan.x',
  'toolplane.bridge.index.x',
  'toolplane.toolsets.index.x',
  '_INBOX.x.y',
  '$KV.toolplane-plan-pointers.x',
  '$O.toolplane-plans.M.x',
  '$JS.API.INFO',
  '$JS.API.STREAM.CREATE.TOOLPLANE_DECISIONS',
  '$JS.API.STREAM.PURGE.OBJ_toolplane-plans',
  '$JS.API.STREAM.MSG.GET.TOOLPLANE_CHANGES',
  '$JS.API.STREAM.MSG.GET.TOOLPLANE_DECISIONS',
  '$JS.API.CONSUMER.CREATE.OBJ_toolplane-plans',
]

test.for([
  [
    'gateway',
    [
      'toolplane.bridge.lease',
      'toolplane.toolsets.lease',
      'toolplane.decisions',
      'toolplane.sightings',
      'toolplane.report.calls',
      'toolplane.definitions.ask',
    ],
    'toolplane.bridge.index.*',
  ],
  ['bridge', [readsPointers, 'toolplane.report.gateway.x', 'toolplane.toolsets.lease'], 'toolplane.plan.*'],
  [
    'toolsets',
    [readsPointers, 'toolplane.bridge.lease', 'toolplane.decisions', 'toolplane.sightings'],
    'toolplane.bridge.index.*',
  ],
  [
    'prober',
    [
      readsPointers,
      'toolplane.report.gateway.x',
      'toolplane.decisions',
      'toolplane.sightings',
      'toolplane.definitions.ask',
    ],
    'toolplane.probe.gateway.*.*',
  ],
])(
  "a %s is refused everything else, the others' subjects included",
  async ([user, theOthers, theOthersFeed]) => {
    const bus = await busAs(user)
    for (const subject of [...forNone, ...theOthers])
      await expect(bus.connection.request(subject, '{}', { timeout: 30_000 }), subject).rejects.toThrow(
        /permissions violation/i,
      )
    for (const subject of [
      '>',
      'toolplane.changes',
      'toolplane.decisions',
      'toolplane.bridge.lease',
      theOthersFeed,
    ]) {
      const heard = heardBy(bus, subject)
      await eventually(() => expect(heard).toEqual([expect.stringMatching(/permissions violation/i)]))
    }
  },
)

test.for(['gateway', 'bridge'])("a %s cannot answer in the prober's place", async (user) => {
  const heard = heardBy(await busAs(user), 'toolplane.probe.prober.ask')
  await eventually(() => expect(heard).toEqual([expect.stringMatching(/permissions violation/i)]))
})

test("a gateway's inboxes carry no one else's answers", async () => {
  const [gateway, bridge] = [await busAs('gateway'), await busAs('bridge')]
  const heard = heardBy(gateway, '_INBOX.>')
  await gateway.connection.flush()
  await readPointer(control, 'any')
  await bridge.jetstream.publish('toolplane.decisions', '{}')
  // Its own answer comes last, so nothing is still on its way.
  gateway.connection.publish(readsPointers, '{"seq": 1}', { reply: '_INBOX.own' })
  await eventually(() => heard.includes('_INBOX.own'))
  expect(heard).toEqual(['_INBOX.own'])
})

test('a gateway cannot have an answer delivered to the control plane by naming a reply subject', async () => {
  const gateway = await busAs('gateway')
  const replies = ['toolplane.changes', 'toolplane.bridge.lease', '$KV.toolplane-plan-pointers.x']
  const heard = replies.map((subject) => heardBy(control, subject))
  await control.connection.flush()
  for (const reply of replies) gateway.connection.publish(readsPointers, '{"seq": 1}', { reply })
  await readTable(gateway, pointer)
  const { streams } = await control.manager()
  expect((await streams.info(changeStream.name)).state.messages).toBe(0)
  expect((await readPointer(control, 'x')).version).toBe(0)
  expect(heard.flat()).toEqual([])
})
