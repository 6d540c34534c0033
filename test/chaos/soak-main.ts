import { setTimeout as sleep } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { chunk, median } from 'es-toolkit'
import { residentMemory } from '../../bench/support/service-process.ts'
import { check } from './checker.ts'
import { startCluster } from './cluster.ts'
import { converge } from './converge.ts'
import { readHistory } from './history.ts'
import { calmly } from './rounds.ts'
import { churnRoute } from './upkeep.ts'
import { populate, repeat, startCallers, startWriters } from './workload.ts'

const { values: options } = parseArgs({ options: { minutes: { type: 'string', default: '20' } } })
const samplesPerQuarter = 15
const MiB = 1024 ** 2

// What is left after a collection shows a leak long before the size of the process does.
const collectOnSignal = "data:text/javascript,process.on('SIGUSR2', () => gc())"
const cluster = await startCluster({
  nodeFlags: ['--expose-gc', '--import', collectOnSignal],
  environment: { TOOLPLANE_DRIFT_SCAN_SECONDS: '30' },
})

async function measure({ process, metric }) {
  process.signal('SIGUSR2')
  await sleep(100)
  const live = (await metric('nodejs_heap_size_used_bytes')) + (await metric('nodejs_external_memory_bytes'))
  return { live: live / MiB, resident: await residentMemory(process.pid) }
}

try {
  const steady = await populate(cluster, 100)
  await converge(cluster)
  let churned = 0
  const load = [
    startCallers(cluster, 'soak', steady, 600),
    startWriters(cluster, 'soak'),
    // Each has a new name, upstream and grantee, so whatever is kept by any of those piles up.
    repeat([{ pauseMs: 1000, run: () => churnRoute(cluster, `passing-${churned++}`) }]),
  ]
  const samples = []
  const pauseMs = (Number(options.minutes) * 60_000) / (4 * samplesPerQuarter)
  await calmly(cluster, 4, async () => {
    while (samples.length < 4 * samplesPerQuarter) {
      samples.push((await Promise.all([Promise.all(cluster.replicas.map(measure)), sleep(pauseMs)]))[0])
    }
  }).finally(() => Promise.all(load.map((each) => each.stop())))

  const rows = cluster.replicas.map(({ name }, index) => {
    const [live, resident] = ['live', 'resident'].map((what) =>
      chunk(samples, samplesPerQuarter).map((quarter) =>
        median(quarter.map((sample) => sample[index][what])),
      ),
    )
    const show = (values: number[]) => values.map((value) => value.toFixed(1)).join(', ')
    // The first quarter fills the caches.
    const flat = live[3] <= live[1] * 1.1 && resident[3] <= resident[1] * 1.2
    return { name, 'live MiB by quarter': show(live), 'resident MiB': show(resident), flat }
  })
  console.table(rows)
  const history = await readHistory(cluster.postgres.url)
  const problems = [...cluster.record.crashes, ...check(cluster.record, history)]
  for (const problem of problems.slice(0, 20)) console.log(JSON.stringify(problem))
  console.log(
    `${cluster.record.calls.length} calls, ${history.head} revisions, ${churned} routes came and went, ${problems.length} problems`,
  )
  process.exitCode = problems.length === 0 && rows.every(({ flat }) => flat) ? 0 : 1
} finally {
  await cluster.stop()
}
