import { posix, win32 } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import {
  afterProbe,
  areRulesWithin,
  boundsFault,
  compileRules,
  compileUnder,
  compileUris,
  compileValues,
  declaredArguments,
  limits,
  readDefinition,
  withinArgumentLimit,
} from '../src/index.ts'

const underDocs = compileUnder(['/srv/docs/'])

test.each([
  '/srv/docs',
  '/srv/docs/',
  '/srv/docs/./a.md',
  '/srv/docs/.hidden/notes.txt~',
  '/srv/docs/Grüße, 世界 (v2)/50% off.md',
  '/srv/docs/a..b/[...slug]/$id.tsx',
])('%s is under the directory', (path) => expect(underDocs(path)).toBe(true))

test.each([
  ...['', 'srv/docs/a', './srv/docs', '~/docs', ' /srv/docs/a', '/srv', '/srv/docs-old/a', '/srv/Docs/a'],
  ...['//srv/docs/a', 'file:///srv/docs/a', '/srv/docs//etc', '/srv/docs/file:///etc', '/srv/docs/a /etc'],
  ...[
    '..',
    '../hr',
    'a/../b',
    '.."',
    '.. ',
    '..;/hr',
    '....//hr',
    '{..,a}/hr',
    '.*/hr',
    '.[.]/hr',
    '~/a',
  ].map((end) => `/srv/docs/${end}`),
  ...['..\\hr', 'a\\b', '%2e%2e/hr', '%252e', '%u002e', 'a\0', 'a\n/etc', '\ud800', '$(id)', '.$X./hr'].map(
    (end) => `/srv/docs/${end}`,
  ),
  ...['．．/hr', '‥/hr', 'a／／hr', 'a＼b', '.\u200d./hr'].map((end) => `/srv/docs/${end}`),
])('%j is not', (path) => expect(underDocs(path)).toBe(false))

test('no path that passes leaves the directory, however a server tidies it', () => {
  const pieces = [
    '/',
    '/',
    '.',
    '..',
    'a',
    '\\',
    '%2e',
    '%2f',
    '%25',
    '2e',
    ' ',
    '"',
    '．',
    '\t',
    '~',
    '?',
    '#',
  ]
  const tidyings = [
    (path) => path,
    (path) => path.trim().replace(/["']$/, ''),
    (path) => unescape(unescape(path)),
    (path) => path.normalize('NFKC'),
    (path) => new URL(`file://${path}`).pathname,
    (path) => win32.normalize(path).replaceAll('\\', '/'),
  ]
  const paths = fc
    .array(fc.constantFrom(...pieces), { maxLength: 6 })
    .map((end) => `/srv/docs/${end.join('')}`)
  const passing = fc.sample(paths, { seed: 1, numRuns: 20_000 }).filter(underDocs)
  expect(new Set(passing).size).toBeGreaterThan(500)
  const leaves = (path) => tidyings.some((tidy) => !`${posix.resolve(tidy(path))}/`.startsWith('/srv/docs/'))
  expect(passing.filter(leaves)).toEqual([])
})

test('a wildcard matches no way out, and a plain entry matches itself', () => {
  const matches = compileValues(['acme/*', 'https://*.example.com/*.md', '../up', 'SELECT *'])
  const allowed = ['acme/web', 'acme/main..next', 'https://a.example.com/b/c.md', '../up', "SELECT '%bad%'"]
  const refused = [
    ...['acme/..', 'acme/../evil', 'acme/%2e%2e/evil', 'acme/%252E./x', 'acme/%c0%ae./x', 'acme/a\\..\\b'],
    ...['https://evil.test/.example.com/a.md', 'https://evil.test#.example.com/a.md', 'acme/.\t./x'],
    ...['https://evil.test\\.example.com/a.md', 'https://a.example.com/secret?.md', 'other/web'],
  ]
  expect([...allowed, ...refused].filter(matches)).toEqual(allowed)
})

test("a resource's glob is as strict as a directory", () => {
  const matches = compileUris(['docs://handbook/*', 'file:///srv/*.md'])
  const allowed = ['docs://handbook/a/b', 'docs://handbook/my%20caf%C3%A9', 'file:///srv/a.md']
  const ends = [
    '../hr',
    '%2e%2e/hr',
    'a%2fb',
    '%61',
    '%C0%AE',
    '%ff',
    '%c3%20',
    'a\\b',
    '/etc',
    '~/a',
    'a\0',
    'http://a/b',
  ]
  const refused = [...ends.map((end) => `docs://handbook/${end}`), 'file:///srv/key#.md', 'docs://handbook']
  expect([...allowed, ...refused].filter(matches)).toEqual(allowed)
})

const declared = ['path', 'Path', 'limit', 'files', 'files.name', 'files.text']
const faultIn = (rules, given) =>
  compileRules(rules)({ arguments: given, declared, room: limits.ruledCharactersPerCall })
const path = { path: { under: ['/a'] } }
const limit = { limit: { min: 1, max: 9 } }
const names = { 'files.name': { oneOf: ['*.md'] } }

test.each([
  [path, { path: ['/a/1', '/a/2'], limit: 'any' }, undefined],
  [path, { path: ['/a/1', '/b'] }, '"path" must be an absolute path under /a'],
  [path, { path: [] }, 'must not be empty'],
  [path, { path: [['/a']] }, '"path" must be'],
  [path, {}, '"path" must be'],
  [path, ['/a'], '"path" must be'],
  [path, { path: '/a', Path: '/b' }, '"Path" differs from "path" only in case'],
  [path, { path: '/a', file: '/b' }, '"file" is not an argument that the tool declares'],
  [path, { path: Array(20_000).fill('/a/1') }, 'must be shorter than'],
  [limit, { limit: 9 }, undefined],
  [limit, { limit: 9.5 }, '"limit" must be a number, at least 1 and at most 9'],
  [limit, { limit: '5' }, '"limit" must be'],
  [limit, { limit: null }, '"limit" must be'],
  [{ limit: { min: 1 } }, { limit: Infinity }, '"limit" must be'],
  [names, { files: [{ name: 'a.md', text: '' }, { name: 'b.md' }] }, undefined],
  [names, { files: [{ name: 'a.md' }, { text: '' }] }, '"files.name" must be text matching "*.md"'],
  [names, { files: { name: 'a.md', NAME: 'b' } }, 'only in case'],
  [names, { files: { name: 'a.md', to: 'b' } }, '"files.to" is not an argument'],
  [names, { files: { name: 'a.md' }, 'files.name': 'b' }, 'is not an argument'],
])('rules and arguments, case %#', (rules, given, fault) => {
  expect(faultIn(rules, given)).toEqual(fault && expect.stringContaining(fault))
})

test("a call's keys are not listed again for each grant once they have used up its room", () => {
  let listings = 0
  const keys = Array.from({ length: limits.ruledCharactersPerCall }, (_, at) => [`k${at}`, 0])
  const given = new Proxy(
    { ...Object.fromEntries(keys), path: '/a' },
    {
      ownKeys(target) {
        listings++
        return Reflect.ownKeys(target)
      },
    },
  )
  const own = Array.from({ length: 5 }, () => ({ arguments: path }))
  expect(boundsFault({ own, declared }, { tool: 'a', arguments: given })).toContain('do not allow')
  expect(listings).toBe(1)
})

test('rules count as within others only if they allow no more', () => {
  const lists = (items) => fc.subarray(items, { minLength: 1, maxLength: 2 })
  const under = lists(['/a', '/a/b', '/ab', '/'])
  const oneOf = lists(['/a/b', '/a/*', '/a/?', '/a/b*', '*', '/a/..', '*b'])
  const rule = fc.oneof(
    fc.record({ under }),
    fc.record({ oneOf }),
    fc.record({ under, oneOf }),
    fc.record({ min: fc.nat(3), max: fc.nat(3) }, { requiredKeys: ['max'] }),
  )
  const values = ['/a', '/a/b', '/a/bc', '/a/b/c', '/ab', '/a/..', '/a/~', 'b', -1, 0, 1, 2, 3]
  const allowed = (path) => values.filter((value) => !faultIn({ path }, { path: value }))
  const within = fc
    .sample(fc.tuple(rule, rule), { seed: 2, numRuns: 3000 })
    .filter(([narrow, wide]) => areRulesWithin({ path: narrow }, { path: wide }))
  expect(within.length).toBeGreaterThan(300)
  for (const [narrow, wide] of within) expect(allowed(wide)).toEqual(expect.arrayContaining(allowed(narrow)))
})

test('declared arguments are found through lists, alternatives and references, and stay bounded', () => {
  const node = { properties: { id: {}, next: { $ref: '#/$defs/node' } } }
  const schema = {
    properties: {
      'a.b': {},
      'nul\0': {},
      rows: { anyOf: [{ items: { $ref: '#/$defs/node' } }, { $ref: '#/x' }] },
    },
    allOf: [{ $ref: '#' }],
    $defs: { node },
  }
  const nested = ['rows', 'rows.next', 'rows.next.next'].flatMap((name) => [`${name}.id`, `${name}.next`])
  expect(declaredArguments(schema)).toEqual(['a\\.b', 'rows', ...nested])
  const wide = {
    properties: Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [at, { $ref: '#' }])),
  }
  expect(declaredArguments(wide)).toHaveLength(limits.argumentsPerTool)
  const tools = withinArgumentLimit(Array(100).fill({ name: 'a', arguments: declaredArguments(wide) }))
  expect(JSON.stringify(tools.flatMap((tool) => tool.arguments ?? [])).length).toBeLessThan(
    limits.argumentBytesPerRoute,
  )
})

test('a catalog from before these facts were kept gains them at its next probe', () => {
  const listed = { name: 'a', inputSchema: { properties: { path: {} } }, annotations: { readOnlyHint: true } }
  const { digest, ...definition } = readDefinition(listed)
  const known = { tools: [{ name: 'a', digest }], approved: new Map(), now: new Date(), definitionsLeft: 1 }
  expect(afterProbe(known, [{ ...definition, digest }])).toEqual([
    { name: 'a', digest, readOnly: true, arguments: ['path'] },
  ])
  expect(readDefinition({ ...listed, annotations: { readOnlyHint: 'true' } }).readOnly).toBeUndefined()
})
