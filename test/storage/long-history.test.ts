import { randomUUID } from 'node:crypto'
import { toChangeEvents } from '@toolplane/events'
import { keyOf, refOf } from '@toolplane/model'
import { appendRevision, followWorld, migrate, openDatabase, readRevisions } from '@toolplane/store'
import { redo, splicesBetween, undo } from '@toolplane/store/list-edits'
import { readTeamMoves } from '@toolplane/store/queries/team-moves'
import { readMigrationFiles } from 'drizzle-orm/migrator'
import { range } from 'es-toolkit'
import fc from 'fast-check'
import pg from 'pg'
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from 'vitest'
import { createWriter } from '../../services/route-service/src/writes/writer.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { createDatabase, query } from '../support/servers.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

// Only to see when a write has joined the queue.
vi.mock('../../services/route-service/src/writes/writer.ts', { spy: true })

let stack: Stack
beforeAll(async () => {
  stack = await startStack()
})
afterAll(() => stack?.stop())

const people = (from: number, to: number) => range(from, to).map((index) => `user:person-${index}`)
const ask = (text: string, values?) => query(stack.environment.DATABASE_URL, text, values)

async function open(DATABASE_URL: string) {
  const database = await openDatabase({ DATABASE_URL })
  onTestFinished(database.close)
  return database
}

test('splices turn any list into any other, and back', () => {
  const list = fc.array(fc.oneof(fc.constantFrom(...'abcdef'), fc.record({ name: fc.constantFrom(...'ab') })))
  const property = fc.property(list, list, (before, after) => {
    const splices = splicesBetween(before, after)
    expect([redo(before, splices), undo(after, splices)]).toEqual([after, before])
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
  expect(splicesBetween([...'abcde'], [...'bcxde'])).toEqual([
    [0, ['a'], []],
    [3, [], ['x']],
  ])
})

test("a one-member edit stores little, and every reader sees the Team's versions whole", async () => {
  const { client } = stack
  const versions = [people(0, 300)]
  // Past the longest chain of edits, and through a change of most members.
  for (const edit of range(210)) {
    const last = versions.at(-1)
    if (edit === 205) versions.push(people(1000, 1300))
    else versions.push(edit % 2 ? last.toSpliced(edit, 0, `user:new-${edit}`) : last.toSpliced(edit, 1))
  }
  const revisions = []
  for (const members of versions) revisions.push((await client.apply([team('large', members)])).revision)

  const sizes = await ask(
    `select length(concat(before, after, edits)) as size from changes where name = 'large'`,
  )
  expect(sizes.filter(({ size }) => size > 1000)).toHaveLength(3)

  const { db } = await open(stack.environment.DATABASE_URL)
  const stored = (await readRevisions(db, revisions[0] - 1, 1000)).flatMap(({ changes }) => changes)
  const specs = versions.map((members) => ({ members }))
  expect(stored.map(({ before, after }) => [before?.spec, after.spec])).toEqual(
    specs.map((spec, index) => [specs[index - 1], spec]),
  )
  for (const index of [1, 200, 201, 202, 207]) {
    const asOf = revisions[index]
    expect((await client.get('Team', 'large', { asOf })).spec.members).toEqual(versions[index])
    expect((await client.list('Team', { asOf })).items[0].spec.members).toEqual(versions[index])
    const exported = (await client.exportState({ asOf })).items.find(({ kind }) => kind === 'Team')
    expect(exported.spec).toEqual(specs[index])
    const [{ before, after }] = (await client.revision(asOf)).changes
    expect([before.spec.members, after.spec.members]).toEqual(versions.slice(index - 1, index + 1))
  }
  const { items } = await client.history({ kind: 'Team', name: 'large', limit: 1 })
  expect(items[0].diff).toEqual([{ field: 'spec.members', added: ['user:new-209'], removed: [] }])
  await client.rollback({ toRevision: revisions[150] })
  expect((await client.get('Team', 'large')).spec.members).toEqual(versions[150])
})

test('the report agrees with who-can at every revision of teams, grants and Blocks that change together', async () => {
  const { client } = stack
  const upstream = stack.keep(await startUpstream())
  await stack.apply(route('docs', upstream.url))
  await eventually(async () => !!(await stack.get('ToolRoute', 'docs')).status.tools)
  const some = (from: string[]) => fc.subarray(from, { minLength: 1 })
  const holders = [...people(0, 4), 'team:a', 'team:b']
  const edit = fc.oneof(
    fc
      .tuple(fc.constantFrom('a', 'b'), some([...people(0, 6), 'group:ops']))
      .map(([name, members]) => team(name, members)),
    fc
      .tuple(fc.constantFrom('g', 'h'), some(holders))
      .map(([name, subjects]) => grant(name, 'docs', subjects)),
    fc.constantFrom(...people(0, 6)).map((subject) => manifest('Block', 'barred', { subjects: [subject] })),
  )
  const writes = fc.uniqueArray(edit, {
    minLength: 1,
    maxLength: 3,
    selector: ({ metadata }) => keyOf(metadata),
  })
  const revisions = []
  for (const manifests of fc.sample(writes, { seed: 7, numRuns: 25 }))
    revisions.push((await client.apply(manifests)).revision)
  revisions.push((await client.delete('Team', 'a')).revision)

  const from = (await client.revision(revisions[2])).time
  const to = new Date().toISOString()
  const spans = []
  for (let cursor: string, first = true; first || cursor; first = false) {
    const page = await client.accessReport({ from, to, cursor, limit: 40 })
    spans.push(...page.items)
    cursor = page.next
  }
  expect(spans.length).toBeGreaterThan(40)
  const named = (rows) => rows.map(({ subject, tool }) => `${subject} ${tool}`).sort()
  for (const asOf of revisions.slice(2)) {
    const { time } = await client.revision(asOf)
    const { items } = await client.whoCan({ route: 'default/docs', asOf, limit: 1000 })
    const running = spans.filter((span) => span.from <= time && (time < span.until || span.until === to))
    expect(named(running)).toEqual(named(items))
  }
  // None begins and ends within one revision.
  expect(spans.filter((span) => span.from === span.until && span.until !== to)).toEqual([])
})

/** Sends `urgent` while `bulk` is being stored, and gives the outcome of each. */
async function overtake(bulk: () => Promise<unknown>, urgent: () => Promise<unknown>) {
  const holder = new pg.Client(stack.environment.DATABASE_URL)
  await holder.connect()
  onTestFinished(() => holder.end())
  await holder.query('begin; lock table mentions')
  const sent = []
  for (const send of [bulk, urgent]) {
    sent.push(send().catch((error) => error))
    await eventually(async () => {
      const waiting = await ask(
        `select from pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'`,
      )
      return waiting.length >= sent.length
    })
  }
  await holder.query('commit')
  return Promise.all(sent)
}

const crowds = (name: string) =>
  range(8).map((index) => grant(`${name}-${index}`, 'absent', people(index * 1000, index * 1000 + 1000)))
const block = (name: string) => stack.client.apply([manifest('Block', name, { subjects: ['user:mallory'] })])

test('a large apply gives way to a Block, and is then stored whole', async () => {
  const grants = crowds('bulk')
  const [applied, blocked] = await overtake(
    () => stack.client.apply(grants),
    () => block('urgent'),
  )
  expect(applied.revision).toBeGreaterThan(blocked.revision)
  const { changes } = await stack.client.revision(applied.revision)
  expect(changes.map(({ after }) => [after.revision, after.spec])).toEqual(
    grants.map(({ spec }) => [applied.revision, spec]),
  )
})

test('a plan that gives way is then out of date', async () => {
  const { revision: plannedAt } = await stack.client.apply([team('planned', ['user:ann'])])
  const [applied] = await overtake(
    () => stack.client.apply(crowds('planned'), { plannedAt }),
    () => block('after-the-plan'),
  )
  expect(applied).toMatchObject({ status: 409, message: expect.stringContaining('out of date') })
})

test('a large apply does not undo the revocation that it gave way to', async () => {
  const { client } = stack
  const leaver = grant('leaver', 'absent', ['user:leaver'])
  await client.apply([leaver])
  const [applied] = await overtake(
    () => client.apply([leaver, ...crowds('restating')]),
    () => client.delete('ToolGrant', 'leaver'),
  )
  expect(applied).toMatchObject({ status: 409, message: expect.stringContaining('default/leaver') })
  await expect(client.get('ToolGrant', 'leaver')).rejects.toMatchObject({ status: 404 })
  const { changes } = await client.apply([leaver, ...crowds('bulk')])
  expect(changes).toMatchObject([{ name: 'leaver', action: 'create' }])
})

test('nor does it under another name', async () => {
  const { client } = stack
  await client.apply([grant('old-name', 'absent', ['user:stays', 'user:goes'])])
  const [applied] = await overtake(
    () => client.apply([grant('new-name', 'absent', ['user:stays', 'user:goes']), ...crowds('renaming')]),
    () => client.apply([grant('old-name', 'absent', ['user:stays'])]),
  )
  expect(applied).toMatchObject({ status: 409, message: expect.stringContaining('default/new-name') })
})

test('nor does a small apply that waited behind it, while an unrelated one is stored', async () => {
  const { client } = stack
  const waiter = grant('waiter', 'absent', ['user:waiter'])
  await client.apply([waiter])
  const commit = vi.spyOn(createWriter.mock.results[0].value, 'commit')
  onTestFinished(() => commit.mockRestore())
  let small
  await overtake(
    () => client.apply(crowds('ahead')),
    async () => {
      small = [waiter, grant('unrelated', 'absent', ['user:other'])].map((one) =>
        client.apply([one]).catch((error) => error),
      )
      await eventually(
        () => commit.mock.calls.filter(([{ actor }]) => actor.startsWith('user:')).length === 3,
      )
      return client.delete('ToolGrant', 'waiter')
    },
  )
  expect(await Promise.all(small)).toMatchObject([{ status: 409 }, { changes: [{ name: 'unrelated' }] }])
  await expect(client.get('ToolGrant', 'waiter')).rejects.toMatchObject({ status: 404 })
})

test('a rollback gives way to a Block', async () => {
  const { revision: toRevision } = await stack.client.apply([team('rolled', ['user:ann'])])
  await stack.client.apply(crowds('rolled'))
  const [rolled, blocked] = await overtake(
    () => stack.client.rollback({ toRevision, namespace: 'default' }),
    () => block('before-the-rollback'),
  )
  expect(rolled.revision).toBeGreaterThan(blocked.revision)
})

test('an edit that is sent again is answered from history as it was the first time', async () => {
  const { client } = stack
  await client.apply([team('repeated', people(0, 60)), grant('repeated', 'docs', ['team:repeated'])])
  const idempotencyKey = randomUUID()
  const send = () => client.apply([team('repeated', people(0, 61))], { idempotencyKey })
  const first = await send()
  expect(first.access.gained).toContainEqual(expect.objectContaining({ subject: 'user:person-60' }))
  await client.apply([team('repeated', people(1, 60))])
  expect(await send()).toEqual(first)
})

test('what an older replica makes of an edited list is neither stored nor believed', async () => {
  const { client } = stack
  await client.apply([team('shared', people(0, 60))])
  const { revision } = await client.apply([team('shared', people(0, 61))])
  const [{ after }] = await ask(`select after from changes where name = 'shared' and revision = $1`, [
    revision,
  ])
  expect(after.spec.members).toEqual([])

  const database = await open(stack.environment.DATABASE_URL)
  const [stored] = await readRevisions(database.db, revision - 1, 1)
  const next = { ...stored, number: revision + 100, id: randomUUID(), parentId: stored.id }
  const change = { ...refOf(after), before: after, after: { ...after, spec: { members: ['user:late'] } } }
  await expect(appendRevision(database.db, { ...next, changes: [change] })).rejects.toMatchObject({
    cause: { message: expect.stringContaining('cannot read Team shared whole') },
  })

  const bus = { subscribe: vi.fn(() => () => {}) }
  const follower = followWorld({ database, bus, log: testLog }, () => {})
  onTestFinished(follower.stop)
  const world = await follower.catchUp()
  const parentId = follower.idOf(world.revision)
  const [, deliver] = bus.subscribe.mock.lastCall
  deliver(toChangeEvents({ ...next, parentId, changes: [{ ...refOf(after), after }] })[0])
  expect(world.objects.get('Team', 'shared').spec).toEqual({ members: people(0, 61) })
})

test("an upgrade finds who joined and left in the first release's history", async () => {
  const url = await createDatabase()
  const released = readMigrationFiles({ migrationsFolder: 'migrations' }).slice(0, 4)
  await query(
    url,
    `${released.flatMap(({ sql }) => sql).join(';')};
     create table schema_migrations as select generate_series(1, ${released.length}) as version`,
  )
  const bodies = [null, ['a', 'b'], ['b', 'a'], ['b', 'c', 'c'], null].map(
    (members) => members && { spec: { members } },
  )
  for (const number of range(1, bodies.length)) {
    await query(
      url,
      `with numbered as (
         insert into revisions (number, id, parent_id, time, actor) values ($1, gen_random_uuid(), gen_random_uuid(), now(), 'user:admin')
       ) insert into changes (revision, position, kind, namespace, name, before, after) values ($1, 0, 'Team', '', 'crew', $2, $3)`,
      [number, bodies[number - 1], bodies[number]],
    )
  }
  const database = await open(url)
  await migrate(database)
  const moves = await readTeamMoves(database.db, ['crew'], 0, 9)
  expect(
    moves.map(({ revision, joined, departed }) => [revision, joined.sort(), departed.sort()]).sort(),
  ).toEqual([
    [1, ['a', 'b'], []],
    [3, ['c'], ['a']],
    [4, [], ['b', 'c']],
  ])
})
