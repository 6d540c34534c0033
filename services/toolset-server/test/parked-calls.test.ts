import { once } from 'node:events'
import { limits } from '@toolplane/model'
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { Mailbox } from '../src/mailbox.ts'
import { ParkedCalls } from '../src/members/parked-calls.ts'
import { Quota } from '../src/quota.ts'

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

const owner = 'user:alice'
const inputMs = limits.inputSeconds * 1000

/** A call that one replica has taken over from another, and whose server has asked a second question. */
async function handedOver() {
  // Both replicas listen at this one, so nothing needs the bus.
  const mailbox = new Mailbox({ subscribe() {}, publish() {} })
  const bytes = new Quota(1000, 1000)
  const [first, second] = [bytes, new Quota(1000, 1000)].map((quota) => new ParkedCalls(mailbox, quota))
  const ending = new AbortController()
  async function* messages() {
    yield { id: '2', method: 'elicitation/create' }
    yield { method: 'notifications/progress' }
    await once(ending.signal, 'abort')
  }
  const stop = vi.fn(() => ending.abort())
  const call = await second.takeOver(owner, first.park(owner, { messages: messages(), size: 100, stop }, 0))
  expect((await call.messages.next()).value).toMatchObject({ method: 'elicitation/create' })
  return { mailbox, bytes, stop, call }
}

test('a call is cancelled and let go once the replica that took it over falls silent', async () => {
  const { mailbox, bytes, stop } = await handedOver()
  vi.spyOn(mailbox, 'send').mockImplementation(() => {})
  expect(bytes.total).toBe(100)
  await vi.advanceTimersByTimeAsync(inputMs)
  expect(stop).toHaveBeenCalledWith(true)
  expect(bytes.total).toBe(0)
})

test('a call goes on for as long as that replica waits for it, and leaves no timer behind', async () => {
  const { bytes, stop, call } = await handedOver()
  await vi.advanceTimersByTimeAsync(3 * inputMs)
  expect(stop).not.toHaveBeenCalled()
  call.stop(true)
  await vi.advanceTimersByTimeAsync(0)
  expect([bytes.total, vi.getTimerCount()]).toEqual([0, 0])
})
