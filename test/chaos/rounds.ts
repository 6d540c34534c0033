import { setTimeout as sleep } from 'node:timers/promises'
import { range } from 'es-toolkit'
import { startAccountCallers } from './accounts.ts'
import type { Cluster } from './cluster.ts'
import { converge } from './converge.ts'
import { type Fault, faultsOf } from './faults.ts'
import { seeded } from './random.ts'
import { repeat, startCallers, startWriters } from './workload.ts'

const faultsPerRound = 30
const roundMs = 12_000

/** Ends the excuse of each stray or missing tuple once a scan that began after it is over. */
function watchScans(cluster: Cluster) {
  const watch = (syncer) => async () => {
    const { strays, erasures } = cluster.record
    const open = [...strays, ...erasures].filter(({ done, until }) => done && !until)
    if (open.length === 0) return
    const began = (await syncer.metric('toolplane_drift_scan_timestamp_seconds').catch(() => 0)) * 1000
    for (const meddling of open) if (meddling.done < began) meddling.until ??= Date.now()
  }
  return repeat(cluster.replicasOf('tuple-syncer').map((syncer) => ({ pauseMs: 300, run: watch(syncer) })))
}

/** Starts overlapping faults, and resolves when the last is healed. One in six outlasts the leases. */
async function injectFaults(cluster: Cluster, faults: Fault[], seed: string): Promise<void> {
  const random = seeded(`${seed} faults`)
  const weighted = faults.flatMap((fault) => range(fault.weight).map(() => fault))
  const turns = new Map<string, Promise<void>>()
  for (const index of range(faultsPerRound)) {
    const { kind, target, inject, heal } = random.pick(weighted)
    const lastsMs = random.chance(1 / 6) ? random.between(4000, 6500) : random.between(100, 1500)
    const begins = sleep(Math.min((index * roundMs) / faultsPerRound, roundMs - lastsMs))
    const run = async () => {
      await begins
      cluster.log('fault', `${kind}: ${target}`)
      if ((await inject(seeded(`${seed} ${index}`))) !== false)
        cluster.record.faults.push({ kind, target, at: Date.now() })
      if (!heal) return
      await sleep(lastsMs)
      await heal()
      cluster.log('healed', `${kind}: ${target}`)
    }
    turns.set(target, (turns.get(target) ?? Promise.resolve()).then(run))
  }
  await Promise.all(turns.values())
}

/** Runs `work` under calls, and has the checker demand that none of the steady ones fails. */
export async function calmly<Result>(
  cluster: Cluster,
  promise: 4 | 7,
  work: () => Promise<Result>,
): Promise<Result> {
  const calm = { promise, from: Date.now(), until: Infinity }
  cluster.record.calm.push(calm)
  return work().finally(() => {
    calm.until = Date.now()
  })
}

/** Faults under load, and then convergence. Gives the milliseconds from the last fault's end. */
export async function runRound(cluster: Cluster, steady: string[], seed: string, controlPlaneOnly: boolean) {
  const faults = faultsOf(cluster).filter(({ controlPlane }) => controlPlane || !controlPlaneOnly)
  const load = [startCallers(cluster, seed, steady), startAccountCallers(cluster, seed), watchScans(cluster)]
  const writers = startWriters(cluster, seed)
  const round = async () => {
    await injectFaults(cluster, faults, seed)
    const healedAt = Date.now()
    cluster.log('healed', 'all')
    void writers.stop()
    const { servingAt, streamsAt } = await converge(cluster)
    return { servingMs: servingAt - healedAt, streamsMs: streamsAt - healedAt }
  }
  try {
    return await (controlPlaneOnly ? calmly(cluster, 7, round) : round())
  } finally {
    await Promise.all([...load, writers].map((each) => each.stop()))
  }
}
