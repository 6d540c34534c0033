import { setTimeout as sleep } from 'node:timers/promises'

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

/** Latencies at a fixed arrival rate, whether or not earlier requests have been answered. */
export async function paced(
  seconds: number,
  perSecond: number,
  work: (index: number) => Promise<unknown>,
): Promise<number[]> {
  const start = performance.now()
  const latencies: Promise<number>[] = []
  for (let elapsed = 0; elapsed < seconds * 1000; elapsed = performance.now() - start) {
    while (latencies.length < (elapsed * perSecond) / 1000)
      latencies.push(timed(() => work(latencies.length)))
    await sleep(1)
  }
  return Promise.all(latencies)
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
