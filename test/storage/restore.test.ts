import { join } from 'node:path'
import { Bus, changeStream, syncReportChannel } from '@toolplane/events'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, route, team } from '../support/manifests.ts'
import { initialize } from '../support/mcp-client.ts'
import { runPostgresTool as run } from '../support/postgres-tool.ts'
import { createDatabase } from '../support/servers.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

let stack: Stack
let upstream
let bus: Bus
let backup: string
let backedUp: number

const crew = (size: number) =>
  team(
    'crew',
    range(size).map((index) => `user:crew-${index}`),
  )

const inPlace = ['--clean', '--if-exists', '--single-transaction']
// It can lose a deadlock against a running service, and then changes nothing.
const restoreInPlace = () =>
  eventually(() => run('pg_restore', stack.environment.DATABASE_URL, ...inPlace, backup))
const expectStatuses = (wanted: Record<string, number>, on = stack) =>
  eventually(async () => {
    for (const [call, status] of Object.entries(wanted)) {
      const [user, name] = call.split(' on ')
      expect((await on.post(name, user, initialize)).status, call).toBe(status)
    }
  })

beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream())
  bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  stack.keep({ stop: () => bus.close() })
  await stack.apply(route('docs', upstream.url), grant('docs', 'docs', ['user:alice']))
  await eventually(async () => !!(await stack.get('ToolRoute', 'docs')).status.tools)
  for (const size of [60, 61]) await stack.client.apply([crew(size)])
  backedUp = (await stack.client.revisions()).items[0].revision
  backup = join(await temporaryDirectory(), 'toolplane.dump')
  await run('pg_dump', stack.environment.DATABASE_URL, '--format=custom', `--file=${backup}`)
})
afterAll(() => stack?.stop())

async function moveOn() {
  for (const user of ['carol', 'dave', 'erin', 'bob'])
    await stack.apply(grant('docs', 'docs', [`user:${user}`]))
  await stack.apply(route('later', upstream.url), grant('later', 'later', ['user:bob']))
}

test('the backup alone is enough: a new NATS, store and gateway are filled from it', async () => {
  const DATABASE_URL = await createDatabase()
  await run('pg_restore', DATABASE_URL, backup)
  const rebuilt = await startStack({ environment: { DATABASE_URL } })
  onTestFinished(rebuilt.stop)
  await expectStatuses({ 'alice on docs': 200, 'bob on docs': 403 }, rebuilt)
})

test('running services go back to an older revision than NATS and the gateway have seen', async () => {
  await moveOn()
  await expectStatuses({ 'alice on docs': 403, 'bob on docs': 200, 'bob on later': 200 })
  await restoreInPlace()
  await expectStatuses({ 'alice on docs': 200, 'bob on docs': 403, 'bob on later': 404 })

  const { revision } = await stack.apply(
    route('after', upstream.url),
    grant('after', 'after', ['user:carol']),
  )
  expect(revision).toBe(backedUp + 1)
  await expectStatuses({ 'carol on after': 200 })
  await eventually(async () => {
    const { streams } = await bus.manager()
    const { first_seq } = (await streams.info(changeStream.name)).state
    const { data } = (await streams.getMessage(changeStream.name, { seq: first_seq + backedUp })).json()
    expect(data.changes.map(({ name }) => name)).toContain('after')
  })
})

test("a long list's history goes on from the version in the backup", async () => {
  await stack.client.apply([crew(70)])
  await restoreInPlace()
  const { revision } = await stack.client.apply([crew(62)])
  const [{ before, after }] = (await stack.client.revision(revision)).changes
  expect([before.spec, after.spec]).toEqual([crew(61).spec, crew(62).spec])
})

const gatewayConfirms = async (revision: number) =>
  (await stack.client.revision(revision)).replicas.flatMap(({ name, confirmed }) =>
    name.startsWith('gateway') ? confirmed : [],
  )
const readiness = async (name: string) =>
  (await stack.get('ToolRoute', name)).status.conditions.find(({ type }) => type === 'Ready').reason

test("with no publisher, a gateway's plan from before a restore confirms no revision that gets its number", async () => {
  await moveOn()
  const { revision: reached } = (await stack.client.revisions()).items[0]
  await stack.services.configPublisher.stop()
  await restoreInPlace()
  const { revision } = await stack.client.apply([route('unserved', upstream.url)])
  for (let newest = revision; newest <= reached; )
    newest = (await stack.client.apply([team('filler', [`user:u${newest}`])])).revision

  async function expectUnconfirmed() {
    await eventually(
      async () => !['TuplesPending', 'GatewayUnavailable'].includes(await readiness('unserved')),
    )
    expect(await readiness('unserved')).toBe('GatewayPending')
    expect(await gatewayConfirms(revision)).toEqual([false])
  }
  await expectUnconfirmed()
  // One that starts now has to ask Postgres for the id.
  await stack.services.routeService.start()
  await expectUnconfirmed()
  await stack.services.configPublisher.start()
  await eventually(async () => (await readiness('unserved')) === 'Serving')
})

test('a route service that starts while a gateway is behind learns how far that one has got', async () => {
  const earlier = await stack.apply(route('served', 'https://docs.invalid/mcp'))
  await stack.services.configPublisher.stop()
  const later = await stack.client.apply([route('waiting', upstream.url)])
  await stack.services.routeService.start()
  await eventually(async () => expect(await gatewayConfirms(earlier.revision)).toEqual([true]))
  expect(await gatewayConfirms(later.revision)).toEqual([false])
  await stack.services.configPublisher.start()
})

test('a report from before a restore does not vouch for the revision that gets its number', async () => {
  await moveOn()
  const { revision: reached } = (await stack.client.revisions()).items[0]
  let stale
  onTestFinished(
    bus.subscribe(syncReportChannel, (report) => {
      if (report.through >= reached) stale ??= report
    }),
  )
  await eventually(() => !!stale)
  await stack.services.tupleSyncer.stop()
  await restoreInPlace()
  const repeating = setInterval(() => bus.publish(syncReportChannel, stale), 20)
  onTestFinished(() => clearInterval(repeating))

  const revoke = stack.client.delete('ToolGrant', 'docs', { wait: 'enforced', timeout: 1 })
  await expect(revoke).rejects.toMatchObject({
    problem: { revision: backedUp + 1, unconfirmed: ['tuple-syncer'] },
  })
})
