import { mkdir, writeFile } from 'node:fs/promises'
import { loadavg } from 'node:os'
import { parseArgs } from 'node:util'
import { countBy, median, range } from 'es-toolkit'
import { accountsWork, addAccountRoute } from './accounts.ts'
import { missedBounds, seconds, type Timing } from './bounds.ts'
import { steadyCalls } from './check-steady.ts'
import { check } from './checker.ts'
import { startCluster } from './cluster.ts'
import { converge } from './converge.ts'
import { readHistory } from './history.ts'
import { calmly, runRound } from './rounds.ts'
import { churnRoute, rollingRestart, singletons, takeOver } from './upkeep.ts'
import { allIsDelivered } from './webhook.ts'
import { populate, startCallers, startWriters } from './workload.ts'

const { values: options } = parseArgs({
  options: {
    seed: { type: 'string', default: '1' },
    faults: { type: 'string', default: '1000' },
    calls: { type: 'string', default: '100000' },
    routes: { type: 'string', default: '100' },
    churn: { type: 'string', default: '100' },
    'nats-nodes': { type: 'string', default: '3' },
  },
})
const { seed } = options
const logFile = `.toolplane/chaos-${seed}.log`
await mkdir('.toolplane', { recursive: true })
await writeFile(logFile, '')
console.log(`Seed ${seed}. The faults and every process's log go to ${logFile}.`)

const cluster = await startCluster({ natsNodes: Number(options['nats-nodes']), logFile })
const { record } = cluster
const timings: Timing[] = []
const spread = (times: number[]) => `median ${seconds(median(times))}, longest ${seconds(Math.max(...times))}`

function describeSteady(calm: typeof record.calm): string {
  const { all, failed, excused, conclusive } = steadyCalls(record, calm)
  if (calm.length > 0 && !conclusive) record.crashes.push('the machine stalled too often to judge the calls')
  return `${all.length} permitted calls, ${failed.length} failed, ${excused.length} excused by a stall`
}

async function withoutFaults(name: string, promise: 4 | 7, steady: string[], work: () => Promise<void>) {
  const callers = startCallers(cluster, `${seed} ${name}`, steady)
  await calmly(cluster, promise, work).finally(callers.stop)
  console.log(`${name}: ${describeSteady(record.calm.slice(-1))}`)
}

try {
  const steady = await populate(cluster, Number(options.routes))
  await addAccountRoute(cluster)
  await converge(cluster)
  await accountsWork(cluster)
  for (const service of singletons) {
    for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
      const ms = await takeOver(cluster, service, signal)
      timings.push({ bound: `takeover after ${signal}`, of: service, ms })
      console.log(`${service} taken over ${seconds(ms)} after ${signal}`)
    }
  }
  await withoutFaults('Rolling restart', 7, steady, () =>
    rollingRestart(cluster).finally(startWriters(cluster, `${seed} restart`).stop),
  )
  await withoutFaults(`${options.churn} routes added, changed and deleted`, 4, steady, async () => {
    const writers = startWriters(cluster, `${seed} churn`)
    for (const index of range(Number(options.churn))) await churnRoute(cluster, `passing-${index}`)
    await writers.stop()
  })

  const before = { calls: record.calls.length, calm: record.calm.length }
  const calls = () => record.calls.length - before.calls
  const rounds = []
  let interrupted = false
  process.once('SIGINT', () => {
    console.log('The record is checked after this round.')
    interrupted = true
  })
  while (record.faults.length < Number(options.faults) || calls() < Number(options.calls)) {
    const round = await runRound(cluster, steady, `${seed} ${rounds.length}`, rounds.length % 3 === 1)
    rounds.push(round)
    timings.push({ bound: 'convergence', of: `round ${rounds.length}`, ms: round.streamsMs })
    console.log(
      `Round ${rounds.length}: ${record.faults.length} faults, ${calls()} calls, converged in ${seconds(round.servingMs)}, streams in ${seconds(round.streamsMs)}, load ${loadavg()[0].toFixed(1)}`,
    )
    if (interrupted) break
  }
  await accountsWork(cluster)
  console.log(
    `${record.ownAccountCalls} calls with linked accounts, ${cluster.accounts.server.refreshes().length} refreshes`,
  )
  await allIsDelivered(cluster)
  console.log(
    `${cluster.webhook.revisions.size} revisions and ${cluster.webhook.decisions.size} decisions reached the webhook in order`,
  )
  console.table(countBy(record.faults, ({ kind }) => kind))
  console.log(`Control plane faults alone: ${describeSteady(record.calm.slice(before.calm))}`)
  console.log(`Convergence: ${spread(rounds.map(({ servingMs }) => servingMs))}`)
  console.log(`With events and the decision log: ${spread(rounds.map(({ streamsMs }) => streamsMs))}`)
} catch (error) {
  record.crashes.push(error.stack)
}

try {
  const violations = check(record, await readHistory(cluster.postgres.url))
  const stored = record.writes.filter(({ revision }) => revision).length
  const allowed = record.calls.filter(({ reached }) => reached).length
  console.log(
    `${record.writes.length} writes: ${stored} acknowledged, ${record.enforced.length} enforced in time`,
  )
  console.log(`${record.calls.length} calls: ${allowed} allowed. ${record.ready.length} Ready statuses.`)
  const missed = missedBounds(timings)
  const problems = [...record.crashes, ...missed, ...violations]
  for (const problem of problems.slice(0, 20)) console.log(JSON.stringify(problem))
  console.log(
    `${violations.length} broken promises, ${missed.length} missed bounds, ${record.crashes.length} other failures`,
  )
  process.exitCode = problems.length > 0 ? 1 : 0
} finally {
  await cluster.stop()
}
