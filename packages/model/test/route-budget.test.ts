import { checkDocuments } from '@toolplane/manifests'
import { range } from 'es-toolkit'
import { expect, test } from 'vitest'
import { grant, named, route } from '../../../test/support/manifests.ts'
import { overRouteBudgets } from '../src/access/route-budget.ts'
import { limits } from '../src/index.ts'
import { atOnce } from '../src/steps.ts'
import { worldWithDefaults, write } from './write.ts'

const documents = (manifests) => manifests.map((value) => ({ value }))
const granting = (name, tools, more = {}) => grant(name, 'docs', ['user:alice'], { tools, ...more })
const filtering = (deny) => route('docs', 'https://docs.invalid/mcp', { toolFilter: { deny } })
const entries = (characters, end) => range(characters / 1000).map((n) => `${n}_`.padEnd(1000, end))
const allGlobs = entries(limits.globCharactersPerRoute, '*')
const users = range(1000).map((n) => `user:u${n}`)

function refusals(stored, manifests, deleted = []) {
  const world = worldWithDefaults()
  write(world, documents(stored))
  const edits = [
    ...checkDocuments(documents(manifests)).manifests.map(({ object }) => ({ ref: object, object })),
    ...deleted.map((name) => ({ ref: { kind: 'ToolGrant', ...named(name) } })),
  ]
  const refused = atOnce(overRouteBudgets(world, edits, new Date(Date.UTC(2027, 0, 2))))
  return Array.from(refused, ([{ ref }, message]) => `${ref.name}: ${message}`)
}

test.each([
  ['globCharactersPerRoute', granting('full', allGlobs), '?'],
  ['nameCharactersPerRoute', granting('full', entries(limits.nameCharactersPerRoute, 'x')), 'x'],
  [
    'grantedPairsPerRoute',
    granting('full', range(limits.grantedPairsPerRoute / 1000).map(String), { subjects: users }),
    '0',
  ],
])('%s is allowed, and one more is refused, in the same write or a later one', (name, full, entry) => {
  const refused = [expect.stringMatching(`^more: ToolRoute default/docs .* ${limits[name]} `)]
  expect(refusals([], [full])).toEqual([])
  expect(refusals([], [full, granting('more', [entry])])).toEqual(refused)
  expect(refusals([full], [granting('more', [entry])])).toEqual(refused)
  expect(refusals([full], [granting('more', [entry], { route: 'other' })])).toEqual([])
  expect(refusals([full], [granting('more', [entry])], ['full'])).toEqual([])
})

test('the filter and the grants share the budget, and a glob counts once', () => {
  expect(refusals([filtering(allGlobs)], [granting('more', ['?'])])).toHaveLength(1)
  expect(refusals([granting('full', allGlobs)], [filtering(['?'])])).toHaveLength(1)
  expect(refusals([filtering(allGlobs)], [granting('same', allGlobs)])).toEqual([])
})

test('a grant that moves to a full route, or comes back from expiry, is counted', () => {
  const full = granting('full', allGlobs)
  const expired = granting('more', ['?'], { expiresAt: '2020-01-01T00:00:00Z' })
  expect(refusals([full], [expired])).toEqual([])
  for (const before of [expired, granting('more', ['?'], { route: 'other' })])
    expect(refusals([full, before], [granting('more', ['?'])])).toHaveLength(1)
})

test('a route that is over its budget can still be narrowed or restated', () => {
  const stored = [filtering(['?']), granting('full', [...allGlobs, 'a*', 'b*'])]
  expect(refusals(stored, [filtering(['?']), granting('full', [...allGlobs, 'a*'])])).toEqual([])
})
