import { expect, test } from 'vitest'
import { missedBounds } from './bounds.ts'
import { checkSteady } from './check-steady.ts'
import { checkAllows, checkLists } from './checker.ts'
import { newRecord } from './record.ts'
import { intruder, steadyUser } from './workload.ts'

const timedOut = { status: 403, answer: 'check_failed', end: 11_500 }
const throughout = [{ from: 9000, until: 12_000 }]

test.each([
  ['a timeout with a quick canary', timedOut, [], ['a permitted call hung']],
  ['a timeout with a brief stall', timedOut, [{ from: 10_000, until: 10_150 }], ['a permitted call hung']],
  ['a timeout after a stall', timedOut, [{ from: 5000, until: 9900 }], ['a permitted call hung']],
  ['a timeout during a stall', timedOut, throughout, []],
  ['a shared check that timed out during a stall', { ...timedOut, end: 10_900 }, throughout, []],
  [
    'a plain refusal during a stall',
    { status: 403, answer: '', end: 10_010 },
    throughout,
    ['a permitted call failed'],
  ],
  ['a success after ten seconds', { status: 200, reached: {}, end: 20_000 }, [], ['a permitted call hung']],
])('only the canary excuses a call: %s', (_, outcome, stalls, found) => {
  const calls = [{ user: steadyUser, start: 10_000, ...outcome }]
  const record = { ...newRecord(), calls, stalls, calm: [{ promise: 7, from: 0, until: Infinity }] }
  expect([...checkSteady(record)].map(({ what }) => what)).toEqual(found)
})

test.each([
  ['before a scan has ended', { route: 'a', from: 100 }, []],
  ['as the scan ends', { route: 'a', from: 100, until: 1000 }, []],
  ['after the scan', { route: 'a', from: 100, until: 999 }, ['a stray tuple outlived a scan']],
  ['on another route', { route: 'b', from: 100 }, ['a stray tuple outlived a scan']],
])('a stray tuple is excused until the next scan, and no longer: %s', (_, stray, found) => {
  const calls = [{ user: intruder, route: 'a', start: 1000, reached: { at: 1005, path: '/a' } }]
  const history = { revisions: [{ number: 1, at: 0 }], verdict: () => undefined }
  const record = { ...newRecord(), calls, strays: [stray] }
  expect([...checkAllows(record, history)].map(({ what }) => what)).toEqual(found)
})

test.each([
  ['before the revocation was enforced', 499, []],
  ['after it', 501, ['a list held what an enforced revision removed']],
])('a list with a revoked tool is judged by when it began: %s', (_, start, found) => {
  const lists = [{ user: 'alice', start, end: 600, listed: [{ route: 'a', tool: 'b' }] }]
  const history = {
    revisions: [1, 2].map((number) => ({ number, at: 0 })),
    verdict: (_, revision) => revision < 2,
  }
  const record = { ...newRecord(), lists, enforced: [{ revision: 2, at: 500 }] }
  expect([...checkLists(record, history)].map(({ what }) => what)).toEqual(found)
})

test('a time over its bound fails the long run', () => {
  expect(
    missedBounds([
      { bound: 'convergence', of: 'round 1', ms: 9900 },
      { bound: 'convergence', of: 'round 2', ms: 10_600 },
      { bound: 'takeover after SIGKILL', of: 'tuple-syncer', ms: 4200 },
      { bound: 'takeover after SIGTERM', of: 'tuple-syncer', ms: 4200 },
    ]),
  ).toEqual([
    'round 2: convergence took 10.6 s, over 10.0 s',
    'tuple-syncer: takeover after SIGTERM took 4.2 s, over 1.0 s',
  ])
})
