import fc from 'fast-check'
import { expect, test } from 'vitest'
import { readOutput } from '../src/read-output.ts'

const limit = 2000

function read(text, chunkBytes = Infinity) {
  const seen = []
  const take = readOutput(limit, {
    onAnswer: (id, { result, error }) => seen.push([id, result ?? error.message]),
    onCall: ({ method }) => seen.push(method),
    onJunk: () => seen.push('junk'),
  })
  const bytes = Buffer.from(text)
  for (let at = 0; at < bytes.length; at += chunkBytes) take(bytes.subarray(at, at + chunkBytes))
  return seen
}

const next = '{"jsonrpc":"2.0","id":8,"result":{"é":1}}\r\n'
const overLimit = expect.stringContaining(`limit of ${limit} bytes`)

test('an answer over the limit fails its own request, wherever its id stands and however it is cut', () => {
  const members = ['"jsonrpc": "2.0"', '"id": 7', `"result": {"id":1,"text":"${'é'.repeat(limit)}","id":2}`]
  const orders = fc.shuffledSubarray(members, { minLength: 3 })
  fc.assert(
    fc.property(
      orders,
      fc.constantFrom(',', ' , '),
      fc.integer({ min: 1, max: 5000 }),
      (order, comma, chunk) => {
        const seen = read(`{${order.join(comma)}}\n${next}`, chunk)
        expect(seen.pop()).toEqual([8, { é: 1 }])
        expect(seen).not.toEqual([])
        for (const one of seen) expect(one).toEqual([7, overLimit])
      },
    ),
    { seed: 1 },
  )
})

test('an answer of exactly the limit arrives', () => {
  const line = (text) => `{"jsonrpc":"2.0","id":1,"result":{"text":"${text}"}}`
  const text = 'x'.repeat(limit - line('').length)
  expect(read(`${line(text)}\n`, 7)).toEqual([[1, { text }]])
  expect(read(`${line(`${text}x`)}\n`, 7).at(0)).toEqual([1, overLimit])
})

test('an answer that never ends fails at the limit', () => {
  expect(read(`{"jsonrpc":"2.0","id":7,"result":{"text":"${'x'.repeat(limit)}`)).toEqual([[7, overLimit]])
})

test("a server's own request over the limit fails no request that has its id", () => {
  const params = `"params":{"text":"${'x'.repeat(limit)}"}`
  expect(read(`{"jsonrpc":"2.0","id":7,"method":"a",${params}}\n{"method":"a",${params},"id":7}\n`)).toEqual([
    'junk',
    'junk',
  ])
})

test.each(['\uFEFF', 'Loading... ', '\x1b[32m{ok}\x1b[0m'])(
  'a message is found after %j on its line',
  (before) => {
    expect(read(before + next)).toEqual([[8, { é: 1 }]])
  },
)

test.each(['"result":{"a":NaN}', '"result":null', '"error":"no"'])('%s fails its request', (member) => {
  expect(read(`{"jsonrpc":"2.0","id":7,${member}}\n`)).toEqual([[7, expect.stringContaining('the server')]])
})
