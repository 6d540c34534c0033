import { expect, onTestFinished, test, vi } from 'vitest'
import { watchForHang } from '../src/watchdog.ts'

/** How many whole timeouts pass before a process that has gone silent is given up. */
async function timeoutsUntilHung(awaited, answeredPings = 1) {
  vi.useFakeTimers()
  onTestFinished(() => vi.useRealTimers())
  const began = Date.now()
  let hungAfter
  const ping = () => new Promise((resolve) => answeredPings-- > 0 && resolve())
  watchForHang({ ping, awaited: () => awaited }, 600, () => {
    hungAfter = Math.floor((Date.now() - began) / 600)
  })
  await vi.advanceTimersByTimeAsync(600 * 100)
  return hungAfter
}

test.each([
  ['no one waits for earlier work', { before: 0, after: 3 }, 1],
  ['others wait behind a call', { before: 1, after: 1 }, 10],
  ['one call waits alone', { before: 1, after: 0 }, undefined],
])('when %s', async (_, awaited, timeouts) => {
  expect(await timeoutsUntilHung(awaited)).toBe(timeouts)
})

test.each([0, Infinity])('a process that answers %d pings is left alone', async (answered) => {
  expect(await timeoutsUntilHung({ before: 0, after: 0 }, answered)).toBeUndefined()
})
