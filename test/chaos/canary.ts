import { get } from 'node:http'
import { text } from 'node:stream/consumers'
import { setTimeout as sleep } from 'node:timers/promises'
import type { RunRecord } from './record.ts'
import { repeat } from './workload.ts'

const pauseMs = 50
// A round trip takes a few milliseconds on a machine that keeps up.
const slowMs = 100

/**
 * Records when the machine stalls, by asking OpenFGA with nothing of Toolplane's in between. It runs in the
 * process that carries the links, so it waits for whatever a bridge's check would wait for.
 */
export function startCanary(openFgaUrl: string, { stalls }: RunRecord) {
  const ask = () =>
    new Promise((resolve, reject) =>
      get(`${openFgaUrl}/stores`, { signal: AbortSignal.timeout(5000) }, (answer) =>
        resolve(text(answer)),
      ).on('error', reject),
    )
  async function run() {
    const from = Date.now() + pauseMs
    await sleep(pauseMs)
      .then(ask)
      .catch(() => {})
    if (Date.now() - from >= slowMs) stalls.push({ from, until: Date.now() })
  }
  return repeat([{ pauseMs: 0, run }])
}
