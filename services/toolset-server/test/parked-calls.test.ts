import { once } from 'node:events'
import { Bus } from '@toolplane/events'
import { limits } from '@toolplane/model'
import { afterEach, beforeEach, expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { testLog } from '../../../test/support/log.ts'
import { startTestNats } from '../../../test/support/servers.ts'
import { Mailbox } from '../src/mailbox.ts'
import { ParkedCalls } from '../src/members/parked-calls.ts'
import { Quota } from '../src/quota.ts'

beforeEach(() => vi.useFakeTimers())
afterEach(() => vi.useRealTimers())

const owner = 'user:alice'
const inputMs = limits.inputSeconds * 1000

/**
 * A call that one replica has taken over from another, and whose server has asked a second question.
 * By default both listen at one mailbox, so nothing needs the bus.
 */
async function handedOver(mailbox = new Mailbox({ subscribe() {}, publish() {} }), otherMailbox = mailbox) {
  const bytes = new Quota(1000, 1000)
  const first = new ParkedCalls(mailbox, bytes)
  const second = new ParkedCalls(otherMailbox, new Quota(1000, 1000))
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

test('over NATS, heartbeats keep a call going, and it is cancelled once the other replica is gone', async () => {
  vi.useRealTimers()
  const nats = await startTestNats()
  onTestFinished(() => nats.stop())
  const buses = [0, 1].map(() => new Bus({ NATS_URL: [nats.url], NATS_REPLICAS: 1 }, testLog))
  const [here, there] = buses.map((bus) => new Mailbox(bus))
  for (const bus of buses) {
    onTestFinished(() => bus.close())
    await eventually(() => bus.connection.flush())
  }
  // The NATS client's pings run on the fake clock too, so little of that time may pass.
  const [shortMs, { inputSeconds }] = [200, limits]
  Object.assign(limits, { inputSeconds: shortMs / 1000 })
  onTestFinished(() => void Object.assign(limits, { inputSeconds }))
  vi.useFakeTimers()

  const { bytes, stop } = await handedOver(here, there)
  for (let step = 0; step < 6; step++) {
    await vi.advanceTimersByTimeAsync(shortMs / 2)
    // Mail arrives in order, so this comes after the heartbeats.
    await new Promise((resolve) => {
      here.listen(`step ${step}`, resolve)
      there.send(`step ${step}`, 'done')
    })
  }
  expect(stop).not.toHaveBeenCalled()

  await buses[1].close()
  await vi.advanceTimersByTimeAsync(shortMs)
  expect(stop).toHaveBeenCalledWith(true)
  expect(bytes.total).toBe(0)
})
