import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { buildInto } from './build.ts'
import { check, steadyCalls } from './checker.ts'
import { call } from './clients.ts'
import { type Cluster, startCluster } from './cluster.ts'
import { converge, unready } from './converge.ts'
import { readHistory } from './history.ts'
import { calmly, runRound } from './rounds.ts'
import { until } from './until.ts'
import { churnRoute, rollingRestart } from './upkeep.ts'
import { variants } from './variants.ts'
import { populate, startCallers, startWriters, steadyUser } from './workload.ts'

let cluster: Cluster
let steady: string[]
const patient = { timeout: 400_000 }

beforeAll(async () => {
  cluster = await startCluster({ logFile: process.env.CHAOS_LOG })
  steady = await populate(cluster, 10)
  await converge(cluster)
}, patient.timeout)
afterAll(() => cluster?.stop())

const violations = async () => check(cluster.record, await readHistory(cluster.postgres.url))

async function expectClean() {
  expect(cluster.record.crashes).toEqual([])
  expect(await violations()).toEqual([])
}

async function expectNoFailedCall(work: () => Promise<void>) {
  await calmly(cluster, work).finally(startCallers(cluster, 'calm', steady, 300).stop)
  await expectClean()
  const { all, stalled } = steadyCalls({ ...cluster.record, calm: cluster.record.calm.slice(-1) })
  expect(all.length).toBeGreaterThan(2 * stalled.length)
}

async function restart(service: string, program?: string[]) {
  for (const replica of cluster.replicasOf(service))
    await replica.end('SIGKILL').then(() => replica.start(program))
}

test('a rolling restart of every service fails no permitted call', patient, () =>
  expectNoFailedCall(() => rollingRestart(cluster).finally(startWriters(cluster, 'restart').stop)),
)

test('adding, changing and deleting other routes fails no permitted call', patient, () =>
  expectNoFailedCall(async () => {
    for (const index of range(10)) await churnRoute(cluster, `passing-${index}`)
  }),
)

test(
  'calls go on with Postgres, NATS and the control services down, also after the bridges restart',
  patient,
  async () => {
    const control = cluster.replicas.filter(({ service }) => service !== 'authz-bridge')
    const servers = [cluster.postgres, ...cluster.nats]
    await Promise.all([
      ...control.map((replica) => replica.end('SIGKILL')),
      ...servers.map((server) => server.crash()),
    ])
    await restart('authz-bridge')
    for (const gateway of cluster.gateways) {
      const question = { user: steadyUser, route: steady[0], tool: 'get_doc' }
      await until(async () => (await call(cluster, gateway, question)).status !== 200 && 'the call fails')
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
  await expectClean()
})

describe('the checker catches a breach of', () => {
  for (const { promise, flaw, service, patch, provoke } of variants) {
    test(`promise ${promise}: ${flaw}`, patient, async () => {
      const broken = async () =>
        (await violations()).filter((violation) => violation.promise === promise).length
      const { command } = await buildInto(join(cluster.dir, `variant-${promise}`), patch)
      // The tests above found none, but one flaw may break several promises.
      const before = await broken()
      await restart(service, [command])
      for (let attempt = 0; (await broken()) === before; attempt++) {
        expect(attempt).toBeLessThan(20)
        await until(() => unready(cluster))
        const load = [
          startCallers(cluster, `${flaw} ${attempt}`, steady),
          startWriters(cluster, `${flaw} ${attempt}`),
        ]
        const heal = provoke?.(cluster)
        await (promise === 7 ? calmly(cluster, () => sleep(4500)) : sleep(2500))
        heal?.()
        await Promise.all(load.map((each) => each.stop()))
      }
      await restart(service)
    })
  }
})
