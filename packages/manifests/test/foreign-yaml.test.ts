import fc from 'fast-check'
import { expect, test } from 'vitest'
import { checkDocuments, readYaml } from '../src/index.ts'

const grant = (name, more = '') => `apiVersion: toolplane.dev/v1alpha1
kind: ToolGrant
metadata: {name: ${name}}
spec:
  route: docs
  subjects: [user:alice]
${more}`

const configMap = (body) => `apiVersion: v1\nkind: ConfigMap\n${body}\nmetadata:\n  name: other\n`
const item = (text) => `- ${text.trimEnd().replaceAll('\n', '\n  ')}\n`
const check = (...documents) => checkDocuments(readYaml(documents.join('---\n')))

/** Helm takes each of these, and YAML's rules do not. */
const loose = {
  'a double-quoted string': 'data:\n  a: "one\ntwo"\n  b: c',
  'a single-quoted string': "data:\n  a: 'it''s\n\n one\n' # why\n  b: |\n    \"\n  c: d",
  'strings in a list': 'data:\n  args:\n    - "one\ntwo"\n    - name: "\\"\nthree"\n      value: x',
  'a string on a line of its own': 'data:\n  a:\n    "one\ntwo"',
  'a string that reads like a grant': `data:\n  a: "\n${grant('quoted')}"`,
  brackets: 'data:\n  a: [\none\ntwo, {b: "c\nd"},\n]\n  e: {\n"f": 1}',
  'an escaped apostrophe': 'data:\n  a: "it\\\'s \\\\\'"',
  'a comment right after a quote': 'data:\n  a: "b"#c',
  'a label given twice': 'data:\n  app: a\n  app: a',
  'a tag': 'data:\n  a: !!binary aGk=',
}

test.each(Object.entries(loose))('an object that is skipped may hold %s', (_, body) => {
  const { manifests, skipped } = check(grant('before'), configMap(body), grant('after'))
  expect(skipped).toEqual([{ apiVersion: 'v1', kind: 'ConfigMap', name: 'other' }])
  expect(manifests).toMatchObject([
    { document: 1, object: { name: 'before' } },
    { document: 3, object: { name: 'after' } },
  ])
})

test('among any such objects, ours are read as they are alone', () => {
  const document = fc.oneof(
    fc.constantFrom(...Object.values(loose)).map(configMap),
    fc.constantFrom(grant('a'), grant('b', '  reason: "one\n    two"\n'), '# nothing\n'),
  )
  const around = fc.constantFrom(['', ''], ['# Source: a.yaml\n', '\n# end\n'], ['\n', '...\n'])
  const ours = (text) => readYaml(text).flatMap(({ value }) => (value.kind === 'ToolGrant' ? [value] : []))
  fc.assert(
    fc.property(fc.array(fc.tuple(document, around)), fc.constantFrom('\n', '\r\n'), (parts, newline) => {
      const text = parts.map(([text, [before, after]]) => `---\n${before}${text}${after}`).join('')
      const alone = parts.flatMap(([text]) => (text.includes('ConfigMap') ? [] : ours(text)))
      expect(ours(text.replaceAll('\n', newline))).toEqual(alone)
    }),
    { seed: 18 },
  )
})

const looseMap = configMap(loose['a double-quoted string'])

test.each([
  ['forgotten quotes that would swallow its tools', grant('a', '  reason: "a\n  tools: [get]\n  x: b"\n')],
  ['a string that reads like a ConfigMap', `note: "\n${configMap('')}"\n${grant('a')}`],
  ['no separator before it', looseMap + grant('a')],
  ['no separator after it', grant('a') + looseMap],
  ['a string left open before it', `${configMap('data: "a')}---\n${grant('a', '  reason: b"\n')}`],
  [
    'a loose neighbour in its List',
    `kind: List\napiVersion: v1\nitems:\n${item(looseMap)}${item(grant('a'))}`,
  ],
  ['no dash in its List', `kind: List\nitems:\n${item(grant('a'))}${item(configMap('')).replace('-', ' ')}`],
])('a grant with %s is refused', (_, text) => {
  expect(() => check(text)).toThrow('invalid YAML')
})

test('what Helm refuses too is refused, and faults after a skipped object keep their place', () => {
  expect(() => check(configMap('data: [a'), grant('a'))).toThrow('document 1')
  expect(() => check(looseMap, grant('a', '  reason: "a\nb"\n'))).toThrow(
    /document 2 at line 16: .*indent its next line/,
  )
  expect(() => check(looseMap, grant('a', '  tool: [a]\n'))).toThrow(/line 16.*unknown field/)
})
