import { expect, onTestFinished, test, vi } from 'vitest'
import { hedged } from '../src/hedged.ts'

test('a request that is dropped is asked again, until one is answered', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  let asked = 0
  const answer = hedged(() => (++asked < 3 ? new Promise(() => {}) : Promise.resolve('answer')))
  await vi.advanceTimersByTimeAsync(10_000)
  expect([await answer, asked]).toEqual(['answer', 3])
})

test('a refusal is an outcome too', () =>
  expect(hedged(() => Promise.reject(new Error('no such stream')))).rejects.toThrow('no such stream'))
