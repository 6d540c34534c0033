import { range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { isBlock, readTrafficPolicy, trafficTuples } from '../src/index.ts'

const limit = (calls) => ({ calls, per: '1m', tools: range(450).map((number) => `tøøl/${number}.*`) })
const tuplesOf = (calls) => trafficTuples('docs', { namespace: 'team-a', rateLimits: [limit(calls)] })
const read = (tuples) => readTrafficPolicy(tuples.map(({ user }) => user).sort()).rateLimits

test('while one traffic policy replaces another, each whole one holds and a part is passed over', () => {
  const [old, next] = [tuplesOf(1), tuplesOf(2)]
  // So the syncer writes the new one before it deletes the old.
  expect(next.every(isBlock)).toBe(true)
  expect(read([...old, ...next.slice(1)])).toEqual([limit(1)])
  expect(read([...old, ...next])).toHaveLength(2)
  expect(read([...old.slice(0, -1), ...next])).toEqual([limit(2)])
  expect(readTrafficPolicy(next.map(({ user }) => user).sort()).namespace).toBe('team-a')
})
