import fc from 'fast-check'
import { expect, test } from 'vitest'
import { PackedScopes } from '../src/packed-scopes.ts'

const scope = fc.constantFrom('mcp:a', 'mcp:0', 'mcp:', 'mcp:$&', 'team:😀', 'mcp:N', 'platform:toolplane')
const id = fc.string({ unit: fc.constantFrom(...'a0 :$&😀N'), minLength: 1, maxLength: 4 })
const expiry = fc.constantFrom(0, 1_900_000_000_000, Number.NaN, undefined)

test('scopes read back as they were left, whatever their names and sizes', () => {
  const edits = fc.array(fc.tuple(scope, id, expiry), { maxLength: 4000, size: 'max' })
  const property = fc.property(edits, (edits) => {
    const [packed, plain] = [new PackedScopes(), new Map()]
    for (const [scope, id, expiry] of edits) {
      if (!plain.has(scope)) plain.set(scope, new Map())
      for (const tuples of [packed.open(scope), plain.get(scope)]) {
        if (expiry === undefined) tuples.delete(id)
        else tuples.set(id, expiry)
      }
    }
    const held = new Map([...plain].filter(([, tuples]) => tuples.size > 0))
    expect(new Map([...packed.keys()].map((scope) => [scope, packed.open(scope)]))).toEqual(held)
  })
  fc.assert(property, { seed: 1, numRuns: 4 })
})
