import { setTimeout as sleep } from 'node:timers/promises'

/** Waits until `obstacle` neither throws nor names one. The limit only bounds a hang. */
export async function until(obstacle: () => unknown, limitMs = 120_000): Promise<void> {
  const deadline = performance.now() + limitMs
  for (;;) {
    const cause = await Promise.resolve().then(obstacle).catch(String)
    if (!cause) return
    if (performance.now() > deadline) throw new Error(`after ${limitMs / 1000} s: ${cause}`)
    await sleep(100)
  }
}
