import { expect, test } from 'vitest'
import { afterProbe, afterSighting, limits, readDefinition, withinAppLimit } from '../src/index.ts'

const listed = (resourceUri, name = 'chart') => readDefinition({ name, _meta: { ui: { resourceUri } } })
const known = (tools) => ({ tools, approved: new Map(), now: new Date(), definitionsLeft: 10 })

test.for(['https://a', 'ui://a\0', 'ui://\ud800', `ui://${'a'.repeat(2000)}`, 7])('%# is no app', (uri) => {
  expect(listed(uri).app).toBeUndefined()
})

test('a catalog that was stored without apps gains them, but only for the same definition', () => {
  const { name, digest, app } = listed('ui://a')
  const stored = known([{ name, digest }])
  expect(afterProbe(stored, [listed(app)])).toEqual([{ name, digest, app }])
  expect(afterSighting(stored, [listed(app)], new Date()).tools).toEqual([{ name, digest, app }])
  const shownOtherwise = [{ name, digest: 'other', probed: digest }]
  expect(afterProbe(known(shownOtherwise), [listed(app)])).toEqual(shownOtherwise)
})

test('tools past the limit lose their apps, and stay', () => {
  const app = 'ui://'.padEnd(1024, 'a')
  const kept = withinAppLimit(Array.from({ length: 100 }, (_, index) => ({ name: `${index}`, app })))
  expect([kept.length, kept.filter((tool) => tool.app).length]).toEqual([100, limits.appBytesPerRoute / 1024])
})
