import { setTimeout as sleep } from 'node:timers/promises'
import { meanBy } from 'es-toolkit'

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

export const percentile = (samples: number[], share: number): number =>
  samples.toSorted((one, other) => one - other)[
    Math.min(Math.floor(samples.length * share), samples.length - 1)
  ] ?? Number.NaN

export const median = (samples: number[]): number => percentile(samples, 0.5)

/** Milliseconds for each of `count` runs, one after another. */
export async function sample(count: number, work: (index: number) => unknown): Promise<number[]> {
  const samples: number[] = []
  for (let index = 0; index < count; index++) samples.push(await timed(() => work(index)))
  return samples
}

/** As `sample`, but slow work runs fewer times: at least three, and then until two seconds have passed. */
export async function sampleBriefly(most: number, work: (index: number) => unknown): Promise<number[]> {
  const end = performance.now() + 2000
  const samples: number[] = []
  while (samples.length < 3 || (samples.length < most && performance.now() < end))
    samples.push(await timed(() => work(samples.length)))
  return samples
}

export const p99Note = (samples: number[]): string =>
  `p99 ${percentile(samples, 0.99).toPrecision(3)} ms of ${samples.length}`

/** Completions a second, with `inFlight` under way at all times. */
export async function throughput(
  seconds: number,
  inFlight: number,
  work: (index: number) => Promise<unknown>,
): Promise<number> {
  const start = performance.now()
  let started = 0
  const lane = async () => {
    while (performance.now() - start < seconds * 1000) await work(started++)
  }
  await Promise.all(Array.from({ length: inFlight }, lane))
  return (started * 1000) / (performance.now() - start)
}

/** The mean of each measurement. They take turns, since the machine's speed drifts. */
export async function inTurns(ours: () => Promise<number>, floor: () => Promise<number>) {
  const turns: [ours: number, floor: number][] = []
  while (turns.length < 4) turns.push([await ours(), await floor()])
  return { ours: meanBy(turns, ([one]) => one), floor: meanBy(turns, ([, other]) => other) }
}

/** Latencies at a fixed arrival rate, whether or not earlier requests have been answered. */
export async function paced(
  seconds: number,
  perSecond: number,
  work: (index: number) => Promise<unknown>,
): Promise<number[]> {
  const start = performance.now()
  // No promise is kept, or the driver's own collections would be most of the tail.
  const latencies: number[] = []
  const failures: unknown[] = []
  let sent = 0
  for (let elapsed = 0; elapsed < seconds * 1000; elapsed = performance.now() - start) {
    for (; sent < (elapsed * perSecond) / 1000; sent++) {
      timed(() => work(sent)).then(
        (ms) => latencies.push(ms),
        (error) => failures.push(error),
      )
    }
    await sleep(1)
  }
  while (latencies.length + failures.length < sent) await sleep(1)
  if (failures.length > 0) throw failures[0]
  return latencies
}

export async function until(
  what: string,
  holds: () => Promise<unknown>,
  seconds = 600,
  everyMs = 20,
): Promise<void> {
  const deadline = performance.now() + seconds * 1000
  while (!(await holds().catch(() => false))) {
    if (performance.now() > deadline) throw new Error(`gave up waiting until ${what}`)
    await sleep(everyMs)
  }
}
