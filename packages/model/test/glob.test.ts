import { compileFilter, compileGlob } from '@toolplane/model'
import fc from 'fast-check'
import { expect, test } from 'vitest'

/** The rule as it is stated, one character at a time. */
function matchesByDefinition([first, ...rest], name) {
  if (first === undefined) return name.length === 0
  if (first === '*')
    return (
      matchesByDefinition(rest, name) ||
      (name.length > 0 && matchesByDefinition([first, ...rest], name.slice(1)))
    )
  return name.length > 0 && (first === '?' || first === name[0]) && matchesByDefinition(rest, name.slice(1))
}

const text = (...characters) => fc.string({ unit: fc.constantFrom(...characters), maxLength: 7 })

test.each([
  [['a', 'b', '*', '?']],
  [['a', '*', '?', '\n', '\\', '.', '$', '^', '[', '(', '/', '-', 'é', '😀']],
])('a glob over %j matches what the rule says', (characters) => {
  const filledIn = fc
    .tuple(text(...characters), fc.constantFrom(...characters))
    .map(([glob, fill]) => [glob, glob.replace(/[*?]/g, () => fill)])
  fc.assert(
    fc.property(fc.oneof(fc.tuple(text(...characters), text(...characters)), filledIn), ([glob, name]) => {
      expect(compileGlob(glob)(name)).toBe(matchesByDefinition([...glob], [...name]))
    }),
    { seed: 1, numRuns: 5000 },
  )
})

test('a glob that would take a backtracking matcher longer than the universe has is answered', () => {
  expect(compileGlob(`${'*a'.repeat(500)}*b`)('a'.repeat(1024))).toBe(false)
  expect(compileGlob(`${'*?'.repeat(500)}*b`)(`${'a'.repeat(1023)}b`)).toBe(true)
})

test.each([
  [{}, true, undefined],
  [{ allow: [] }, true, undefined],
  [{ allow: ['list_*'] }, false, undefined],
  [{ allow: ['list_*', 'get_*'] }, true, 'get_*'],
  [{ allow: ['get_doc'], deny: ['*doc'] }, false, '*doc'],
  [{ deny: ['GET_DOC', 'get'] }, true, undefined],
])('filter %j passes get_doc: %s, by entry %s', (filter, passes, entry) => {
  expect(compileFilter(filter)('get_doc')).toEqual({ passes, entry })
})
