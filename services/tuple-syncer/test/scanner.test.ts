import { range } from 'es-toolkit'
import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { testLog } from '../../../test/support/log.ts'
import { startScanner } from '../src/scanner.ts'

test('a scan is finished once every scope has been renewed, a share each second', async () => {
  const scopes = range(90).map((index) => `mcp:${index}`)
  const steps = []
  const finished = []
  const sync = { scan() {}, indexedScopes: () => scopes, renewAnswers: (step) => steps.push(step) }
  const scanner = startScanner({
    log: testLog,
    everyMs: 6000,
    current: () => sync,
    wake() {},
    onFinished: () => finished.push([...steps]),
  })
  onTestFinished(scanner.stop)
  await eventually(() => finished.length > 0)
  expect(finished[0].map(({ length }) => length > 15)).toEqual([true, true, true])
  expect(new Set(finished[0].flat())).toEqual(new Set(scopes))
})
