import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { accountsWork, addAccountRoute } from './accounts.ts'
import { buildInto } from './build.ts'
import { steadyCalls } from './check-steady.ts'
import { check } from './checker.ts'
import { call, list } from './clients.ts'
import { type Cluster, startCluster } from './cluster.ts'
import { converge, unready } from './converge.ts'
import { onCallPath } from './faults.ts'
import { readHistory } from './history.ts'
import { calmly, runRound } from './rounds.ts'
import { until } from './until.ts'
import { churnRoute, rollingRestart, singletons, takeOver } from './upkeep.ts'
import { variants } from './variants.ts'
import { allIsDelivered } from './webhook.ts'
import { populate, startCallers, startWriters, steadyUser } from './workload.ts'

let cluster: Cluster
let steady: string[]
const patient = { timeout: 400_000 }

beforeAll(async () => {
  cluster = await startCluster({ logFile: process.env.CHAOS_LOG })
  steady = await populate(cluster, 10)
  await addAccountRoute(cluster)
  await converge(cluster)
  await accountsWork(cluster)
}, patient.timeout)
afterAll(() => cluster?.stop())

const violations = async () => check(cluster.record, await readHistory(cluster.postgres.url))

async function expectClean() {
  expect(cluster.record.crashes).toEqual([])
  expect(await violations()).toEqual([])
}

/** A run in which the machine stalled under many calls shows little, and is repeated. */
async function expectNoFailedCall(promise: 4 | 7, work: () => Promise<void>) {
  const { record } = cluster
  for (let attempt = 0; attempt < 3; attempt++) {
    const load = [startCallers(cluster, 'calm', steady, 300), startWriters(cluster, 'calm')]
    await calmly(cluster, promise, work).finally(() => Promise.all(load.map((each) => each.stop())))
    await expectClean()
    if (steadyCalls(record, record.calm.slice(-1)).conclusive) return
  }
  expect.fail('the machine stalled too often to judge the calls')
}

/** A killed leader would cost the wait for its lease. */
const restart = (services: string[], program?: string[]) =>
  Promise.all(
    services.flatMap(cluster.replicasOf).map(async (replica) => {
      await replica.end(singletons.includes(replica.service) ? 'SIGTERM' : 'SIGKILL')
      replica.start(program)
    }),
  )

test('a rolling restart of every service fails no permitted call', patient, () =>
  expectNoFailedCall(7, () => rollingRestart(cluster)),
)

test("changing other routes, and others' access to the same route, fails no permitted call", patient, () =>
  expectNoFailedCall(4, async () => {
    for (const index of range(10)) await churnRoute(cluster, `passing-${index}`)
  }),
)

test.each(['SIGKILL', 'SIGTERM'] as const)('standbys take over after %s', patient, (signal) =>
  expectNoFailedCall(7, async () => {
    await Promise.all(singletons.map((service) => takeOver(cluster, service, signal)))
  }),
)

test(
  'calls go on with Postgres, NATS and the control services down, also after the bridges and toolset-servers restart',
  patient,
  async () => {
    const control = cluster.replicas.filter(({ service }) => !onCallPath.includes(service))
    const servers = [cluster.postgres, ...cluster.nats]
    await Promise.all([
      ...control.map((replica) => replica.end('SIGKILL')),
      ...servers.map((server) => server.crash()),
    ])
    const question = { user: steadyUser, route: steady[0], tool: 'get_doc' }
    for (const gateway of cluster.gateways) {
      const lists = async () =>
        (await list(cluster, gateway, steadyUser)).listed?.some(({ route }) => route === steady[0])
      await until(async () => !(await lists()) && 'the list lacks a tool')
    }
    await restart(onCallPath)
    for (const gateway of cluster.gateways) {
      for (const toolset of [false, true])
        await until(
          async () => !(await call(cluster, gateway, { ...question, toolset })).reached && 'the call fails',
        )
    }
    for (const replica of control) replica.start()
    await Promise.all(servers.map((server) => server.start()))
    await converge(cluster)
    await expectClean()
  },
)

test.each([
  ['of the control plane', true],
  ['of every kind', false],
])('faults %s break no promise, and all converges', patient, async (seed, controlPlaneOnly) => {
  await runRound(cluster, steady, seed, controlPlaneOnly)
  await accountsWork(cluster)
  await allIsDelivered(cluster)
  await expectClean()
})

describe('the checker catches a breach of', () => {
  for (const [index, { promise, flaw, caught, services, patch, provoke }] of variants.entries()) {
    test(`promise ${promise}: ${flaw}`, patient, async () => {
      const counts = async () => {
        const found = (await violations()).filter((violation) => violation.promise === promise)
        return caught.map((wanted) => found.filter(({ what }) => what === wanted).length)
      }
      const { command } = await buildInto(join(cluster.dir, `variant-${index}`), patch)
      // The tests above found none, but one flaw may break several promises.
      const before = await counts()
      await restart(services, [command])
      // Or a call that the restart failed would pass for the flaw.
      const judgesSteadyCalls = caught[0].startsWith('a permitted call')
      if (judgesSteadyCalls) await converge(cluster)
      for (let attempt = 0; (await counts()).some((count, at) => count === before[at]); attempt++) {
        expect(attempt).toBeLessThan(20)
        await until(() => unready(cluster))
        const load = [
          startCallers(cluster, `${flaw} ${attempt}`, steady),
          startWriters(cluster, `${flaw} ${attempt}`),
        ]
        const heal = provoke?.(cluster)
        const watch = () => sleep(2500)
        await (judgesSteadyCalls ? calmly(cluster, promise, watch) : watch())
        await heal?.()
        await Promise.all(load.map((each) => each.stop()))
      }
      await restart(services)
    })
  }
})
