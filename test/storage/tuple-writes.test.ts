import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { Bus, syncReportChannel } from '@toolplane/events'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'

let stack
let relay
/** Sees each Write of the syncer's. It may change the body, and gives nothing to drop the connection. */
let onWrite
/** Awaited before each Read of the syncer's. */
let onRead
const passOn = async (body) => body
const nowhere = 'http://nowhere.example/mcp'

beforeAll(async () => {
  stack = await startStack()
  relay = createServer(async (request, response) => {
    let body = (await text(request)) || undefined
    if (request.url.endsWith('/read')) await onRead?.(body)
    if (request.url.endsWith('/write')) {
      body = await (onWrite ?? passOn)(body)
      if (!body) return response.destroy()
    }
    const answer = await fetch(stack.endpoints.openfga.url + request.url, { method: request.method, body })
    response.writeHead(answer.status, { 'content-type': 'application/json' }).end(await answer.text())
  })
  await once(relay.listen(0, '127.0.0.1'), 'listening')
  await stack.services.tupleSyncer.stop()
  await stack.services.tupleSyncer.start({ OPENFGA_URL: `http://127.0.0.1:${relay.address().port}` })
  await stack.apply(route('docs', nowhere))
})
afterAll(async () => {
  await stack?.stop()
  relay?.close()
})

const canCall = (user, server = 'docs') => stack.fga.check(`user:${user}`, 'can_call', `mcp:${server}`)

/** Stating a route again has the syncer read its tuples, which is where the pass is held. */
async function holdPass(restated) {
  let release
  onRead = (body) =>
    body.includes(`mcp:${restated.metadata.name}`) &&
    !release &&
    new Promise((resolve) => {
      release = resolve
    })
  await stack.client.apply(restated)
  await eventually(() => !!release)
  return release
}

test('a Write that seemed lost cannot land later and bring back a revoked tuple', async () => {
  let lost
  onWrite = async (body) => {
    if (lost || !body.includes('user:alice')) return body
    lost = body
  }
  await stack.apply(grant('alice', 'docs', ['user:alice']))
  expect(await canCall('alice')).toBe(true)
  await stack.delete('ToolGrant', 'alice')
  await expect(stack.fga.post('write', JSON.parse(lost))).rejects.toThrow('400')
  expect(await canCall('alice')).toBe(false)
})

test('removals are written before additions, and the barrier moves between them', async () => {
  await stack.apply(grant('swap', 'docs', ['user:before']))
  const writes = []
  onWrite = async (body) => writes.push(body) && body
  await stack.apply(grant('swap', 'docs', ['user:after']))
  const mentions = (body) => ['user:before', 'user:after', 'barrier'].filter((word) => body.includes(word))
  expect(writes.map(mentions)).toEqual([['user:before'], ['user:after', 'barrier']])
})

test('a revocation is enforced while a bulk load is still being written', async () => {
  await stack.apply(grant('leaver', 'docs', ['user:leaver']))
  // Each bulk Write is held back until a Write that revokes has been seen, or for a moment.
  let revoked = false
  // The last one is held until the end, so that the load cannot be over before the test has looked.
  let release
  const looked = new Promise((resolve) => {
    release = resolve
  })
  onTestFinished(() => release())
  onWrite = async (body) => {
    if (body.includes('user:u7-999')) await looked
    revoked ||= body.includes('user:leaver')
    await eventually(() => revoked, 300).catch(() => {})
    return body
  }
  const bulk = range(8).map((part) =>
    grant(
      `bulk-${part}`,
      'bulk',
      range(1000).map((id) => `user:u${part}-${id}`),
    ),
  )
  const { revision } = await stack.client.apply([route('bulk', nowhere), ...bulk])
  await stack.delete('ToolGrant', 'leaver')
  const { replicas } = await stack.client.revision(revision)
  expect(replicas[0]).toEqual({ name: 'tuple-syncer', confirmed: false })
  expect(await canCall('leaver')).toBe(false)
  release()
  await eventually(() => canCall('u7-999', 'bulk'))
})

test('a Block is enforced in the middle of a large removal, and the rest of that pass does not lift it', async () => {
  const block = manifest('Block', 'eve', { subjects: ['user:eve'] })
  const crowd = (size) =>
    grant(
      'crowd',
      'docs',
      range(size).map((id) => `user:crowd-${id}`),
    )
  onWrite = undefined
  await stack.apply(crowd(1000), block)
  const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  onTestFinished(() => bus.close())
  const reports = []
  bus.subscribe(syncReportChannel, (report) => void reports.push(report))

  // The removals wait until the syncer has heard of the revision after theirs, which puts the Block back.
  let blocking
  const writes = []
  onWrite = async (body) => {
    writes.push(JSON.parse(body))
    await eventually(() => reports.some(({ head }) => head.revision >= blocking?.revision))
    return body
  }
  const removal = await stack.client.apply([crowd(1), { delete: { kind: 'Block', name: 'eve' } }])
  await eventually(() => writes.length > 0)
  blocking = await stack.client.apply(block)
  await eventually(() => reports.some(({ through }) => through >= blocking.revision))
  const first = reports.find(({ overtaken }) => overtaken.includes(blocking.revision))
  expect(first.bridges[0].revision).toBeLessThan(removal.revision)
  const deleted = writes.flatMap(({ deletes }) => deletes.tuple_keys)
  expect(deleted.filter(({ relation }) => relation === 'blocked')).toEqual([])
  expect(await canCall('crowd-999')).toBe(false)
})

test('a revocation does not wait for what an earlier revision in its pass adds to the same route', async () => {
  const shared = route('shared', nowhere)
  await stack.apply(
    shared,
    grant('goes', 'shared', ['user:goes']),
    grant('shrinks', 'shared', ['user:a', 'user:b']),
  )
  const release = await holdPass(shared)
  onWrite = async (body) => (body.includes('user:held') ? undefined : body)
  const adding = await stack.client.apply(grant('held', 'shared', ['user:held']))
  const deleting = await stack.client.delete('ToolGrant', 'goes', { namespace: 'default' })
  const shrinking = await stack.client.apply(grant('shrinks', 'shared', ['user:a']))
  const swapping = await stack.client.apply(grant('shrinks', 'shared', ['user:held-too']))
  const confirmed = async ({ revision }) => (await stack.client.revision(revision)).replicas[0].confirmed
  release()
  await eventually(async () => (await confirmed(deleting)) && confirmed(shrinking))
  expect([await canCall('goes', 'shared'), await canCall('b', 'shared')]).toEqual([false, false])
  expect([await confirmed(adding), await confirmed(swapping)]).toEqual([false, false])
  onWrite = undefined
  await eventually(() => confirmed(swapping))
})

test('a route that is narrowed while its first tuples wait is not Ready', async () => {
  // These Writes are lost, and the route's tuples queue behind them.
  let lost = 0
  onWrite = async (body) => (body.includes('user:crowd') && ++lost ? undefined : body)
  const crowd = range(1000).map((id) => `user:crowd-${id}`)
  const late = [route('late', nowhere), grant('late', 'late', ['user:ann'], { tools: ['a', 'b'] })]
  await stack.client.apply(grant('crowd', 'docs', crowd))
  await eventually(() => lost > 0)
  const { revision } = await stack.client.apply(late)
  // A bridge that has heard of it shows that the syncer has queued its tuples.
  await eventually(async () => {
    const { replicas } = await stack.client.revision(revision)
    return (
      replicas.some(({ name }) => name.startsWith('authz-bridge')) &&
      replicas.slice(1).every((one) => one.confirmed)
    )
  })
  await stack.apply(route('late', nowhere, { toolFilter: { deny: ['b'] } }))
  const ready = async (kind) =>
    (await stack.get(kind, 'late')).status.conditions.find(({ type }) => type === 'Ready')
  expect(await canCall('ann', 'late')).toBe(false)
  expect(await ready('ToolRoute')).toMatchObject({ status: 'False', reason: 'TuplesPending' })
  onWrite = undefined
  await eventually(async () => (await ready('ToolRoute')).status === 'True')
  expect(await canCall('ann', 'late')).toBe(true)
})

test('a restore during a pass does not join old tuples to restored ones', async () => {
  const manifests = [
    route('joined', nowhere),
    team('joined', ['user:old']),
    grant('joined', 'joined', ['user:x']),
  ]
  await stack.apply(...manifests)
  const release = await holdPass(manifests[0])
  await stack.client.apply(grant('joined', 'joined', ['user:y']))
  await query(
    stack.environment.DATABASE_URL,
    `update objects set body = jsonb_set(body, '{spec,members}', '[]') where kind = 'Team' and name = 'joined';
     update objects set body = jsonb_set(body, '{spec,subjects}', '["team:joined"]') where kind = 'ToolGrant' and name = 'joined';
     update head set revision_id = gen_random_uuid()`,
  )
  // The event of this revision has the syncer reload.
  const held = stack.client.apply(team('later', []), { wait: 'enforced', timeout: 1 })
  await expect(held).rejects.toThrow('is not confirmed')
  let oldIsMember
  onWrite = async (body) => {
    if (body.includes('team:joined#member'))
      oldIsMember ??= await stack.fga.check('user:old', 'member', 'team:joined')
    return body
  }
  release()
  await eventually(() => oldIsMember !== undefined)
  expect(oldIsMember).toBe(false)
})

test('a route whose tuples OpenFGA rejects is set aside, and the others go on', async () => {
  onWrite = async (body) => body.replaceAll('user:poison', 'nonsense:poison')
  await stack.apply(
    route('bad', nowhere),
    grant('bad', 'bad', ['user:poison', 'user:bob']),
    grant('good', 'docs', ['user:bob']),
  )
  expect([await canCall('bob'), await canCall('bob', 'bad')]).toEqual([true, false])
  const ready = async () =>
    (await stack.get('ToolRoute', 'bad')).status.conditions.find(({ type }) => type === 'Ready')
  expect(await ready()).toMatchObject({ status: 'False', reason: 'TuplesRejected' })
  await stack.apply(grant('bad', 'bad', ['user:bob']))
  expect([(await ready()).status, await canCall('bob', 'bad')]).toEqual(['True', true])
})
