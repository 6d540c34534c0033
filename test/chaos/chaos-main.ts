import { mkdir, writeFile } from 'node:fs/promises'
import { loadavg } from 'node:os'
import { parseArgs } from 'node:util'
import { countBy, median, range } from 'es-toolkit'
import { check, steadyCalls } from './checker.ts'
import { startCluster } from './cluster.ts'
import { converge } from './converge.ts'
import { readHistory } from './history.ts'
import { calmly, runRound } from './rounds.ts'
import { churnRoute, rollingRestart, takeOver } from './upkeep.ts'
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
const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`
const spread = (times: number[]) =>
  `median ${seconds(median(times))}, longest ${seconds(Math.max(...times))}, ${times.filter((ms) => ms > 10_000).length} of ${times.length} over 10 s`

function describeSteady(calm: typeof record.calm): string {
  const { all, failed, stalled } = steadyCalls({ ...record, calm })
  return `${all.length} permitted calls, ${failed.length} failed, ${stalled.length} timed out`
}

async function withoutFaults(name: string, steady: string[], work: () => Promise<void>) {
  const callers = startCallers(cluster, `${seed} ${name}`, steady)
  await calmly(cluster, work).finally(callers.stop)
  console.log(`${name}: ${describeSteady(record.calm.slice(-1))}`)
}

try {
  const steady = await populate(cluster, Number(options.routes))
  await converge(cluster)
  for (const service of ['tuple-syncer', 'config-publisher']) {
    for (const signal of ['SIGKILL', 'SIGTERM'] as const) {
      console.log(
        `${service} taken over ${seconds(await takeOver(cluster, service, signal))} after ${signal}`,
      )
    }
  }
  await withoutFaults('Rolling restart', steady, () =>
    rollingRestart(cluster).finally(startWriters(cluster, `${seed} restart`).stop),
  )
  await withoutFaults(`${options.churn} routes added, changed and deleted`, steady, async () => {
    for (const index of range(Number(options.churn))) await churnRoute(cluster, `passing-${index}`)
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
    console.log(
      `Round ${rounds.length}: ${record.faults.length} faults, ${calls()} calls, converged in ${seconds(round.servingMs)}, streams in ${seconds(round.streamsMs)}, load ${loadavg()[0].toFixed(1)}`,
    )
    if (interrupted) break
  }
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
  for (const problem of [...record.crashes, ...violations].slice(0, 20)) console.log(JSON.stringify(problem))
  console.log(`${violations.length} broken promises, ${record.crashes.length} other failures`)
  process.exitCode = violations.length + record.crashes.length > 0 ? 1 : 0
} finally {
  await cluster.stop()
}
