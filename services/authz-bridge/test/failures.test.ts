import { authorizationModel } from '@toolplane/fga/authorization-model'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { ask, call } from './support/gateway.ts'
import { createStore } from './support/openfga.ts'
import { type Rig, startRig } from './support/rig.ts'

const alice = 'user:alice caller mcp:$'

describe.each([true, false])('with a lease: %s', (leasing) => {
  let rig: Rig
  beforeAll(async () => {
    rig = await startRig({ leasing, environment: { TOOLPLANE_DECISION_DEADLINE_SECONDS: '1.5' } })
  })
  afterEach(() => {
    rig.relay.onAnswer = undefined
  })
  afterAll(() => rig?.stop())

  const spoilRefusal = (spoil) => (answer) =>
    spoil(
      answer.result,
      Object.keys(answer.result).find((id) => !answer.result[id].allowed),
    )

  test.each([
    ['never answers', () => new Promise(() => {})],
    ['drops the connection', (_, response) => response.destroy()],
    ['answers 500', () => Promise.reject(new Error('down'))],
    [
      'fails one item',
      spoilRefusal((result, id) => Object.assign(result, { [id]: { error: { message: 'x' } } })),
    ],
    ['leaves one item out', spoilRefusal((result, id) => delete result[id])],
  ])('an OpenFGA that %s gives a 403, which is not remembered', async (_, fault) => {
    const server = await rig.route([alice])
    rig.relay.onAnswer = fault
    const { denied } = await rig.check(server, 'alice', ask('ping'))
    expect([denied.status, JSON.parse(denied.body).error.data.reason]).toEqual([403, 'check_failed'])
    rig.relay.onAnswer = undefined
    await eventually(async () => (await rig.reason(server, 'alice', ask('ping'))) === 'allowed')
  })

  test('a stopped OpenFGA gives a 403', async () => {
    const server = await rig.route([alice])
    await rig.relay.stop()
    expect(await rig.reason(server, 'alice', call('read'))).toBe('check_failed')
  })
})

describe('without a lease', () => {
  let rig: Rig
  beforeAll(async () => {
    rig = await startRig({ leasing: false })
  })
  afterAll(() => rig?.stop())

  test('an allow is decided again when the barrier moved meanwhile', async () => {
    const server = await rig.route([alice])
    const held = rig.relay.holdNext()
    const decided = rig.reason(server, 'alice', ask('ping'))
    const release = await held
    await rig.store.delete(alice.replace('$', server))
    await rig.store.write('toolplane_value:moved holds toolplane_register:barrier')
    release()
    expect(await decided).toBe('no_route_grant')
  })

  test('a deleted store allows nothing, and its successor is found', async () => {
    const server = await rig.route([alice])
    const reason = (sub) => rig.reason(server, sub, ask('ping'))
    expect(await reason('alice')).toBe('allowed')
    await rig.store.remove()
    expect(await reason('alice')).toBe('check_failed')
    const successor = await createStore(authorizationModel(), rig.store.name)
    await successor.write(`config:current served_as mcp:${server}`, `user:bob caller mcp:${server}`)
    await eventually(async () => (await reason('bob')) === 'allowed')
    expect(await reason('alice')).toBe('no_route_grant')
  })
})

test('stopping lets a call in flight end, and gives the lease up', async () => {
  const rig = await startRig()
  onTestFinished(rig.stop)
  const server = await rig.route([alice])
  const held = rig.relay.holdNext()
  const decided = rig.reason(server, 'alice', call('read'))
  const release = await held
  const stopped = rig.bridge.stop()
  release()
  expect(await decided).toBe('allowed')
  await stopped
  expect(rig.bridge.leased()).toBe(false)
  await eventually(() =>
    rig.syncer.requests.some(({ action, session }) => action === 'leave' && session === rig.syncer.session),
  )
})
