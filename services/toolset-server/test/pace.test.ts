import { limits } from '@toolplane/model'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Pace } from '../src/members/pace.ts'

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

const waitMs = 500
const halfMemoryMs = (limits.slowRouteSeconds * 1000) / 2

async function answerLate(pace: Pace, ...subjects: (string | undefined)[]) {
  for (const subject of subjects) await pace.time(subject, waitMs, () => vi.advanceTimersByTimeAsync(waitMs))
}

const refuse = (pace: Pace, subject: string) =>
  expect(pace.time(subject, waitMs, () => Promise.reject(new Error('refused')))).rejects.toThrow('refused')

test('refusals make a route neither slow nor quick', async () => {
  const pace = new Pace()
  for (const subject of ['user:ann', 'user:bob']) await refuse(pace, subject)
  vi.advanceTimersByTime(waitMs)
  expect(pace.isSlow).toBe(false)
  await answerLate(pace, 'user:ann', 'user:bob')
  await refuse(pace, 'user:cy')
  expect(pace.isSlow).toBe(true)
})

test('a miss without a subject is no second caller', async () => {
  const pace = new Pace()
  await answerLate(pace, 'user:ann', undefined, 'user:ann')
  expect(pace.isSlow).toBe(false)
})

test('a miss does not count once the route has answered in time', async () => {
  const pace = new Pace()
  await answerLate(pace, 'user:ann')
  await pace.time('user:bob', waitMs, async () => {})
  await answerLate(pace, 'user:cy')
  expect(pace.isSlow).toBe(false)
})

test('one caller cannot keep a route slow', async () => {
  const pace = new Pace()
  await answerLate(pace, 'user:ann')
  for (const isSlow of [true, false]) {
    vi.advanceTimersByTime(halfMemoryMs)
    await answerLate(pace, 'user:bob')
    expect(pace.isSlow).toBe(isSlow)
  }
})
