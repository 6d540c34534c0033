import { range } from 'es-toolkit'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { Counter } from '../src/traffic/counter.ts'
import { Counters } from '../src/traffic/counters.ts'
import { compileLimits, rateLimiter } from '../src/traffic/rate-limiter.ts'

test('no period holds more calls than the limit, a refusal is never far off, and its wait is exact', () => {
  const periodMs = 1000
  const gaps = fc.array(fc.oneof(fc.nat(20), fc.nat(400)), { minLength: 200, maxLength: 200 })
  const property = fc.property(fc.integer({ min: 1, max: 40 }), gaps, (calls, pauses) => {
    const counter = new Counter('key', periodMs)
    const allowed = []
    let now = 0
    const since = (ms) => allowed.filter((time) => time > now - ms).length
    for (const pause of pauses) {
      now += pause
      const waitMs = counter.waitMs(now, calls)
      if (waitMs > 0) {
        expect(since(periodMs * 1.05)).toBeGreaterThanOrEqual(calls)
        expect(counter.waitMs(now + waitMs - 1, calls)).toBe(1)
        now += waitMs
        expect(counter.waitMs(now, calls)).toBe(0)
      }
      counter.add(now, 1)
      allowed.push(now)
      expect(since(periodMs)).toBeLessThanOrEqual(calls)
      expect(counter.share(now).length).toBeLessThanOrEqual(42)
    }
  })
  fc.assert(property, { seed: 22, numRuns: 30 })
})

test('however many callers come, only so many are kept, and among them one who keeps calling', () => {
  const counters = new Counters(100)
  const call = (key) => counters.open(key, 60_000).add(performance.now(), 1)
  for (const number of range(5000)) {
    call(`caller ${number}`)
    if (number % 50 === 0) call('steady')
  }
  expect([counters.size, counters.forgotten]).toEqual([100, 4901])
  expect(counters.open('steady', 60_000).total(performance.now())).toBe(100)
  expect(counters.sweep(performance.now() + 60_000)).toEqual([])
  expect(counters.size).toBe(0)
})

test("a flood of callers on one namespace's routes takes no count from a namespace that has fewer", async () => {
  const counters = new Counters(100)
  const takeCall = rateLimiter(counters, { count: 0, tell() {} })
  async function allowed(namespace, callers, routes = 1) {
    const excesses = await Promise.all(
      range(callers).map((number) => {
        const traffic = { namespace, rateLimits: [{ calls: 1, per: '1h' }] }
        const limits = compileLimits(`${namespace}.${number % routes}`, traffic)
        return takeCall(limits, { caller: { type: 'user', id: `a/${number}` } }, 'get')
      }),
    )
    return excesses.filter((excess) => !excess).length
  }
  expect(await allowed('early', 30)).toBe(30)
  expect(await allowed('flood', 1000, 200)).toBe(1000)
  expect(await allowed('late', 30)).toBe(30)
  await allowed('flood', 1000, 200)
  // The flood's share has shrunk, so it is built anew.
  const kept = counters.sweep(performance.now())
  expect(counters.sweep(performance.now())).toEqual(expect.arrayContaining(kept))
  expect([await allowed('early', 30), await allowed('late', 30), counters.size]).toEqual([0, 0, 100])
})

test('callers with one id are counted apart by their type, their issuer and the route', async () => {
  const takeCall = rateLimiter(new Counters(), { count: 0, tell() {} })
  const callers = [{ type: 'user' }, { type: 'user', issuer: 'partner' }, { type: 'service_account' }]
  const round = () =>
    Promise.all(
      ['docs', 'mail'].flatMap((server) =>
        callers.map(async (caller) => {
          const limits = compileLimits(server, { namespace: 'team-a', rateLimits: [{ calls: 1, per: '1h' }] })
          return !(await takeCall(limits, { caller: { ...caller, id: 'x'.repeat(100) } }, 'get'))
        }),
      ),
    )
  expect([await round(), await round()]).toEqual([Array(6).fill(true), Array(6).fill(false)])
})
