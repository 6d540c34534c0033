import { outlineJson, sourceOf } from '@toolplane/gateway-protocol'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseDocument } from 'yaml'
import { readMessage } from '../src/request/read-message.ts'
import { call, httpRequest } from './support/gateway.ts'

const seeded = { seed: 20_260_728, numRuns: 2000 }
const read = (body) => readMessage(httpRequest(body))
const name = fc.string({ unit: 'grapheme', minLength: 1 })
const value = fc.jsonValue({
  maxDepth: 4,
  stringUnit: fc.constantFrom('"', '\\', '{', ']', ',', ':', 'é', 'a'),
})

test('any honest call is read as the tool that it names', () => {
  fc.assert(
    fc.property(name, value, (tool, args) => {
      expect(read(call(tool, args))).toMatchObject({ kind: 'call', method: 'tools/call', tool, idJson: '1' })
    }),
    seeded,
  )
})

test('an outline points at the text of each value', () => {
  fc.assert(
    fc.property(fc.array(value), fc.constantFrom('', ' ', '\r\n'), (values, indent) => {
      const text = JSON.stringify(values, null, indent)
      const { items } = outlineJson(text, 1)
      expect(items.map((item) => JSON.parse(sourceOf(text, item)))).toEqual(JSON.parse(text))
    }),
    seeded,
  )
})

test('a call is refused exactly when another parser finds a repeated key', () => {
  const key = fc.constantFrom('"a"', '"\\u0061"', '"b"', '"\\\\"', '"\\u005c"', '"__proto__"', '""')
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom('1', '"a"', '"\\""'),
      fc.array(tie('json'), { maxLength: 2 }).map((items) => `[${items}]`),
      fc
        .array(fc.tuple(key, tie('json')), { maxLength: 3 })
        .map((pairs) => `{${pairs.map((pair) => pair.join(': '))}}`),
    ),
  }))
  const seen = new Set()
  fc.assert(
    fc.property(json, (args) => {
      const repeated = parseDocument(args).errors.some(({ code }) => code === 'DUPLICATE_KEY')
      const { kind } = read(`{"id":1,"method":"tools/call","params":{"name":"a","arguments":${args}}}`)
      expect(kind).toBe(repeated ? 'unreadable' : 'call')
      seen.add(kind)
    }),
    seeded,
  )
  expect(seen.size).toBe(2)
})

test('a damaged call is refused, or read as JSON.parse reads it', () => {
  const original = [...Buffer.from(call('read', { a: [1, { b: 'c\\"' }] }))]
  const byte = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('"\\{}[],:')))
  const edit = fc.tuple(fc.nat(original.length), fc.nat(3), fc.array(byte, { maxLength: 2 }))
  fc.assert(
    fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), (edits) => {
      const body = Buffer.from(
        edits.reduce((bytes, [at, cut, added]) => bytes.toSpliced(at, cut, ...added), original),
      )
      const message = read(body)
      if (message.kind === 'unreadable') return
      const { method, params } = JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body))
      expect(message.method).toBe(method)
      expect(message.tool).toBe(method === 'tools/call' ? params.name : undefined)
    }),
    { ...seeded, numRuns: 10_000 },
  )
})

test.each([
  ['{"method":"notifications/cancelled"}', 'session'],
  ['{"id":1,"method":"notifications/cancelled"}', 'unreadable'],
  ['{"id":1,"method":"GET"}', 'unreadable'],
  ['{"id":1,"method":"tools/foo"}', 'other'],
  ['{"method":"resources/read"}', 'unreadable'],
  ['{"id":1,"method":"Tools/Call"}', 'other'],
  ['{"id":1,"method":"tools\\/list"}', 'list'],
])('%s is %s', (body, kind) => expect(read(body).kind).toBe(kind))
