import { serveHttp } from '@toolplane/dev-env/serve-http'
import { countBy, range } from 'es-toolkit'
import { expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { Checker } from '../src/checker.ts'

test('requests that have waited too long for a connection are never sent, and the next one is', async () => {
  vi.useFakeTimers({ toFake: ['performance'] })
  onTestFinished(() => void vi.useRealTimers())
  const held = []
  const server = await serveHttp((_, response) => held.push(response))
  const checker = new Checker({ url: server.url, timeoutMs: 60_000 })
  onTestFinished(() => Promise.all([checker.close(), server.stop()]))
  const ask = () => checker.storeExists('store').catch(({ message }) => message)
  async function answer(count) {
    await eventually(() => held.length === count)
    vi.advanceTimersByTime(30_001)
    for (const response of held.splice(0)) response.end('{}')
  }

  const [flood] = await Promise.all([Promise.all(range(1000).map(ask)), answer(64)])
  expect(countBy(flood, String)).toEqual({ true: 64, 'OpenFGA is being asked more than it can answer': 936 })
  expect((await Promise.all([ask(), answer(1)]))[0]).toBe(true)
})
