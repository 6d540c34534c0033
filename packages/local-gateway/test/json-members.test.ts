import fc from 'fast-check'
import { expect, test } from 'vitest'
import { membersOf } from '../src/json-members.ts'

const awkward = fc.string({ unit: fc.constantFrom(...'"\\{}[],: a\n\u2028é') })
const value = fc.oneof(
  fc.json(),
  fc.jsonValue({ stringUnit: awkward }).map((json) => JSON.stringify(json, null, 1)),
  fc.constantFrom('1.0', '12345678901234567890'),
)

test('members come back as they were written, repeated keys too', () => {
  const members = fc.array(fc.tuple(awkward, value))
  const property = fc.property(members, fc.constantFrom('', ' \r\n\t'), (given, space) => {
    const parts = given.map(([key, json]) => ['', JSON.stringify(key), ':', json, ''].join(space))
    expect(membersOf(['', '{', parts.join(','), '}', ''].join(space))).toEqual(given)
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})

test('a string of nothing but escapes, as long as a request may be, is one member', () => {
  const json = `"${'\\"'.repeat(2 ** 20)}"`
  expect(membersOf(`{"a":${json},"b":1}`).map(([key, text]) => [key, text.length])).toEqual([
    ['a', json.length],
    ['b', 1],
  ])
})
