import { expect, onTestFinished, test, vi } from 'vitest'
import { ChangedTools } from '../src/toolplane/changed-tools.ts'
import { RouteIndex } from '../src/toolplane/route-index.ts'
import { verdictCache } from '../src/toolplane/verdict-cache.ts'

test('decisions are let go once a minute, when another is kept', async () => {
  vi.useFakeTimers({ toFake: ['performance'] })
  onTestFinished(() => void vi.useRealTimers())
  const source = vi.fn(async () => ({ reasons: ['allowed'], groups: [] }))
  const cached = verdictCache(new RouteIndex(), new ChangedTools(), { hit: 0 })(source, 1)
  const ask = (fingerprint) =>
    cached({ server: 'docs', fingerprint, caller: { type: 'user', id: 'alice', groups: [] } }, ['list'])
  for (const fingerprint of ['old', 'new', 'old']) await ask(fingerprint)
  expect(source).toHaveBeenCalledTimes(2)
  vi.advanceTimersByTime(60_001)
  for (const fingerprint of ['newer', 'old', 'newer']) await ask(fingerprint)
  expect(source).toHaveBeenCalledTimes(4)
})
