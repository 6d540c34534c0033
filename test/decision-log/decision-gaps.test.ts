import { Bus, changeStream, decisionStream } from '@toolplane/events'
import { findStuckStreams } from '@toolplane/events/stuck-streams'
import { pointerStream, tableStream } from '@toolplane/events/table-store'
import { range } from 'es-toolkit'
import { describe, expect, onTestFinished, test } from 'vitest'
import { shiftProcessClock } from '../support/clocks.ts'
import { record } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, route } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { publishBatch } from '../support/publish-batch.ts'
import { createDatabase, query, startTestNats } from '../support/servers.ts'
import { canMount, mountSmallDisk } from '../support/small-disk.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

async function install(environment = {}) {
  const stack = await startStack({ environment })
  onTestFinished(() => stack.stop())
  const { url } = stack.keep(await startUpstream())
  await stack.apply(route('docs', url), grant('docs', 'docs', ['user:alice']))
  const session = await stack.session('docs', 'alice')
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  onTestFinished(() => bus.close())
  await eventually(() => !bus.unready())
  let made = 0
  const read = () => stack.client.decisions({ tool: 'get_doc', limit: 1000 })
  return {
    stack,
    url,
    bus,
    read,
    async call(times) {
      for (const _ of range(times)) await session.post(toolCall('get_doc'))
      made += times
    },
    allStored: () => eventually(async () => expect((await read()).items).toHaveLength(made)),
    broken: async () => (await stack.client.health({})).checks.filter(({ state }) => state === 'broken'),
  }
}

const isMarkedSilent = async (stack) =>
  (await query(stack.environment.DATABASE_URL, 'select from decision_gaps where count is null')).length > 0

describe.runIf(canMount())('a disk that is full for a while', () => {
  async function installOnSmallDisk({ embedded = false } = {}) {
    const disk = await mountSmallDisk(embedded ? 120 : 8)
    const nats = await startTestNats({ dir: `${disk.dir}/nats` })
    onTestFinished(() => nats.stop())
    const DATABASE_URL = embedded ? `pglite:${disk.dir}/database` : await createDatabase()
    const installed = await install({ NATS_URL: nats.url, DATABASE_URL })
    await installed.call(3)
    await installed.allStored()
    return { disk, ...installed }
  }

  test('is named by the health check, and then the log goes on with nothing lost', async () => {
    const { disk, bus, call, allStored, broken, read } = await installOnSmallDisk({ embedded: true })
    const { streams } = await bus.manager()
    await streams.update(decisionStream.name, { max_bytes: 12_345_678 })
    await disk.fill()
    await call(40)
    await eventually(async () =>
      expect(await broken()).toContainEqual(expect.objectContaining({ name: 'decision log' })),
    )
    await eventually(async () => expect((await read()).gaps).toHaveLength(1))
    await disk.free()
    await call(4)
    await allStored()
    await eventually(async () => expect(await broken()).toEqual([]))
    expect((await read()).gaps).toEqual([])
    expect((await streams.info(decisionStream.name)).config.max_bytes).toBe(12_345_678)
  })

  test("holds up routes only until there is room, and no one's consumer is deleted", async () => {
    const { disk, stack, url, bus, broken } = await installOnSmallDisk()
    const { consumers } = await bus.manager()
    await consumers.add(changeStream.name, { durable_name: 'mine', ack_policy: 'explicit' })
    const stuck = async () => (await findStuckStreams(bus)).map(({ stream }) => stream)
    await stack.services.decisionLogger.stop()
    await disk.fill()
    for (const subject of [
      changeStream.subjects[0],
      '$O.toolplane-plans.C.x',
      '$KV.toolplane-plan-pointers.x',
    ])
      bus.connection.publish(subject, Buffer.alloc(20_000))
    await eventually(async () =>
      expect(await stuck()).toEqual(expect.arrayContaining([changeStream.name, tableStream, pointerStream])),
    )
    await disk.free()
    await stack.services.decisionLogger.start()
    await stack.ready()
    await stack.apply(route('more', url))
    await eventually(async () =>
      expect(await broken()).toMatchObject([
        { name: 'NATS', detail: `cannot write to ${changeStream.name}: no space left on device` },
      ]),
    )
    await consumers.delete(changeStream.name, 'mine')
    await eventually(async () => expect(await broken()).toEqual([]))
  })

  test('leaves a gap over the decisions of a bridge that stops meanwhile', async () => {
    const { disk, stack, bus, call, read } = await installOnSmallDisk()
    await stack.services.decisionLogger.stop()
    await disk.fill()
    await eventually(() => call(10).then(async () => (await findStuckStreams(bus)).length > 0))
    const from = new Date().toISOString()
    await call(44)
    const to = new Date().toISOString()
    await stack.services.authzBridge.stop()
    await disk.free()
    await stack.services.decisionLogger.start()
    await eventually(() => isMarkedSilent(stack))
    const [gap] = (await read()).gaps
    expect([gap.from <= from, gap.to >= to, gap.count]).toEqual([true, true, undefined])
  })
})

test('decisions that NATS loses are counted in a gap, and a bridge that stops cleanly leaves none', async () => {
  const { stack, bus, call, allStored, read } = await install()
  await call(3)
  await allStored()
  await stack.services.decisionLogger.stop()
  const from = new Date().toISOString()
  await call(7)
  const to = new Date().toISOString()
  const { streams } = await bus.manager()
  await eventually(async () => {
    const last = await streams.getMessage(decisionStream.name, { last_by_subj: decisionStream.subjects[0] })
    return last.json().progress.through > Date.parse(to)
  })
  await streams.purge(decisionStream.name)
  await stack.services.authzBridge.stop()
  await stack.services.decisionLogger.start()
  await eventually(async () => (await read()).gaps.some(({ count }) => count))
  const { gaps } = await read()
  expect(gaps).toMatchObject([{ count: 7 }])
  expect([gaps[0].from <= from, gaps[0].to >= to]).toEqual([true, true])
})

test('batches that are late, out of turn or misdated leave no gap', async () => {
  const { stack, bus, read } = await install()
  const send = (bridge, before, shift = 0) => {
    const now = Date.now() + shift
    const progress = { since: now, before, through: now, sentAt: now }
    return publishBatch(bus, { bridge, decisions: [record({ time: now })], progress })
  }
  for (const before of [2, 0, 1]) await send('late', before)
  const days = 120 * 86_400_000
  await Promise.all([send('fast', 0, days), send('slow', 0, -days)])
  await eventually(() => isMarkedSilent(stack))
  const gapsOfLate = async () => (await read()).gaps.filter(({ bridge }) => bridge === 'late')
  await eventually(async () =>
    expect(await gapsOfLate()).toEqual([expect.not.objectContaining({ count: expect.anything() })]),
  )
  await send('late', 3)
  await eventually(async () => expect(await gapsOfLate()).toEqual([]))
  const [since, until] = [Date.now() - 3_600_000, Date.now()].map((time) => new Date(time).toISOString())
  expect((await stack.client.decisions({ tool: 'get_doc', since, until })).items).toHaveLength(6)
})

test('the gap of a bridge that stays silent covers later searches, for a day', async () => {
  const { stack, bus } = await install()
  const [start, hour] = [Date.now(), 3_600_000]
  const hoursOn = (hours) => new Date(start + hours * hour).toISOString()
  const progress = { since: start, before: 0, through: start, sentAt: start }
  await publishBatch(bus, { bridge: 'cut-off', decisions: [], progress })
  await eventually(() => isMarkedSilent(stack))
  async function gapsOfLastHalfHour(hours) {
    shiftProcessClock(0)
    shiftProcessClock(hours * hour)
    const { gaps } = await (await stack.clientAs('admin')).decisions({ since: hoursOn(hours - 0.5) })
    return gaps.filter(({ bridge }) => bridge === 'cut-off')
  }
  const [open] = await gapsOfLastHalfHour(1)
  expect(open).toMatchObject({ from: hoursOn(0), open: true })
  expect([open.to >= hoursOn(1), open.to < hoursOn(1.1)]).toEqual([true, true])
  const [closed] = await gapsOfLastHalfHour(24.25)
  expect([closed.open, closed.to < hoursOn(24.1)]).toEqual([undefined, true])
  expect(await gapsOfLastHalfHour(25)).toEqual([])
})
