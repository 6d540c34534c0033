import { expect, test } from 'vitest'
import { Arrivals } from '../src/arrivals.ts'

function visitWith(arrivals, duringPause) {
  const seen = []
  const steps = arrivals.visit((scope) => seen.push(scope))
  for (let pause = 0; ; pause++) {
    const { done, value } = steps.next()
    if (done) return { seen, visited: value }
    duringPause(pause)
  }
}

test('a scope that changes during a pause is visited again, and a failed pass loses no scope', () => {
  const arrivals = new Arrivals()
  arrivals.add({ revision: 1, scopes: ['a', 'b'] })
  const first = visitWith(arrivals, (pause) => pause === 1 && arrivals.add({ revision: 2, scopes: ['a'] }))
  expect(first.seen).toEqual(['a', 'b', 'a'])
  expect(first.visited.map(({ revision }) => revision)).toEqual([1, 2])

  const retry = visitWith(arrivals, () => {})
  expect(retry).toEqual({ seen: ['a', 'b'], visited: [{ scopes: ['a', 'b'] }, { scopes: ['a'] }] })
  arrivals.add({ revision: 3, scopes: ['c'] })
  arrivals.settle(retry.visited)
  expect(visitWith(arrivals, () => {}).seen).toEqual(['c'])
})

test('a visit ends though something arrives in every pause', () => {
  const arrivals = new Arrivals()
  arrivals.add({ scopes: ['a'] })
  const { visited } = visitWith(arrivals, (pause) => pause < 100 && arrivals.add({ scopes: ['a'] }))
  expect(visited.length).toBeLessThan(10)
  arrivals.settle(visited)
  expect(arrivals.isEmpty()).toBe(true)
})
