import { allItems } from '@toolplane/client'
import { difference } from 'es-toolkit'
import fc from 'fast-check'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { checkRequest, connectBridge } from '../support/bridge-client.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

const tools = ['get_doc', 'get_secret', 'put_doc']
const users = ['user:alice', 'user:bob']
const key = 'a/docs'
const seeds = (process.env.TEST_SEEDS ?? '11,12,13').split(',').map(Number)
// Bob's token has a group, and the client `bot` is an agent's.
const askers = users.flatMap((subject) => [undefined, 'bot'].map((agent) => ({ subject, agent })))
const groupsOf = (subject) => (subject === 'user:bob' ? ['ops'] : [])

let stack
let upstream
let bridge
let start
beforeAll(async () => {
  stack = await startStack()
  upstream = stack.keep(await startUpstream({ tools }))
  bridge = stack.keep(connectBridge(stack.endpoints.bridge))
  await stack.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { bot: 'bot' } }),
    route(key, upstream.url),
  )
  await eventually(async () => !!(await stack.get('ToolRoute', key)).status.tools)
  start = (await stack.client.revisions({ limit: 1 })).items[0].revision
})
afterAll(() => stack?.stop())

function randomHistory(length, seed) {
  const some = (items) => fc.subarray(items, { minLength: 1, maxLength: 2 })
  const entries = some([...tools, 'get_*', '*_doc', '*'])
  const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 })
  const expiresAt = fc.constantFrom(undefined, undefined, '2100-01-01T00:00:00Z', '2020-01-01T00:00:00Z')
  const people = [...users, 'team:t', 'user:*', 'group:ops']
  const name = fc.constantFrom('g1', 'g2', 'g3')
  const edit = fc.oneof(
    {
      weight: 4,
      arbitrary: fc
        .tuple(name, some(people), fc.boolean(), fc.record({ tools: maybe(entries), expiresAt }))
        .map(([name, subjects, bot, spec]) =>
          grant(`a/${name}`, 'docs', bot ? [...subjects, 'agent:bot'] : subjects, spec),
        ),
    },
    name.map((name) => ({ delete: { kind: 'ToolGrant', namespace: 'a', name } })),
    fc.subarray(users).map((members) => team('t', members)),
    some(people).map((subjects) => manifest('AgentGrant', 'bot', { agent: 'bot', subjects })),
    fc
      .record({ allow: maybe(entries), deny: maybe(some(tools)) })
      .map((toolFilter) => route(key, upstream.url, { toolFilter })),
    fc
      .constantFrom('user:alice', 'agent:bot', 'user:x', 'user:y')
      .map((one) => manifest('Block', 'b', { subjects: [one] })),
  )
  return fc.sample(fc.noBias(edit), { numRuns: length, seed })
}

const cells = askers.flatMap((asker) => tools.map((tool) => ({ ...asker, tool })))
const label = ({ subject, agent, tool }) => `${subject} ${agent ?? '-'} ${tool}`

async function everyRow(list, query) {
  const rows = []
  for await (const row of allItems(list, { ...query, limit: 5 })) rows.push(row)
  return rows
}

/** What each way of asking says is allowed. They must all be the same. */
async function answers(asOf?) {
  const { client } = stack
  const explained = await Promise.all(
    cells.map((cell) => client.explain({ ...cell, route: key, group: groupsOf(cell.subject), asOf })),
  )
  const allowed = cells.filter((_, index) => explained[index].allowed).map(label)
  const whatCan = await Promise.all(
    askers.map((asker) => everyRow(client.whatCan, { ...asker, group: groupsOf(asker.subject), asOf })),
  )
  expect(whatCan.flat().map(label)).toEqual(allowed)
  const rows = await everyRow(client.whoCan, { route: key, asOf })
  // Who has been seen with a group comes from the log, and is no part of a revision.
  const whoCan = rows.map(({ seenWithGroup: _, ...row }) => row)
  return { explained, allowed, whoCan }
}

async function bridgeAllows() {
  const verdicts = await Promise.all(
    cells.map(async ({ subject, agent, tool }) => {
      const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: tool } }
      const options = { groups: groupsOf(subject), claims: agent && { azp: agent } }
      const request = await checkRequest(stack, key, subject, call, options)
      const { allowed, message } = await bridge.check(request)
      expect(message).not.toBe('check_failed')
      return allowed
    }),
  )
  return cells.filter((_, index) => verdicts[index]).map(label)
}

/** The direct calls that rows or a plan's items speak of. `user:*` and a group stand for those who are in them. */
const meant = (items) =>
  cells
    .filter(({ subject, agent, tool }) => {
      const names = [subject, 'user:*', ...groupsOf(subject).map((group) => `group:${group}`)]
      return items.some((item) => item.agent === agent && item.tool === tool && names.includes(item.subject))
    })
    .map(label)
const direct = (labels) => labels.filter((one) => one.includes(' - '))

async function checkHistory(seed) {
  const { client } = stack
  await client.rollback({ toRevision: start }, { wait: 'enforced' })
  await stack.apply(manifest('Block', 'b', { subjects: ['user:z'] }))
  const past = []
  let before = await answers()
  let blocked = []
  for (const edit of randomHistory(12, seed)) {
    const about = `seed ${seed}: ${JSON.stringify(edit)}`
    const plan = await client.apply(edit, { dryRun: true })
    const { revision, access } = await stack.apply(edit)
    expect(access).toEqual(plan.access)
    if (edit.kind === 'Block') blocked = edit.spec.subjects
    const now = await answers()
    expect(await bridgeAllows(), about).toEqual(now.allowed)
    expect(now.explained.map(({ openFga }) => openFga.status)).toEqual(cells.map(() => 'agrees'))
    const unblocked = meant(now.whoCan).filter((one) => !blocked.includes(one.split(' ')[0]))
    expect(unblocked, about).toEqual(direct(now.allowed))
    expect(now.whoCan.filter(({ subject }) => blocked.includes(subject))).toEqual([])

    for (const [items, from, to] of [
      [access.gained, before, now],
      [access.lost, now, before],
    ]) {
      const real = difference(to.allowed, from.allowed)
      expect(meant(items), about).toEqual(expect.arrayContaining(direct(real)))
      // Alice is in no group, so whatever a plan says of her by name is exact.
      expect(real, about).toEqual(
        expect.arrayContaining(items.filter(({ subject }) => subject === 'user:alice').map(label)),
      )
    }
    past.push({ revision, blocked, ...now })
    before = now
  }

  for (const { revision, allowed, whoCan } of past)
    expect(await answers(revision)).toMatchObject({ allowed, whoCan })

  for (const { revision, allowed, blocked } of past.filter((_, index) => index % 4 === 1)) {
    await client.apply(manifest('Block', 'b', { subjects: [...blocked, 'user:z'] }))
    await client.rollback({ toRevision: revision }, { wait: 'enforced' })
    expect(await bridgeAllows()).toEqual(allowed)
  }
  return past.map(({ allowed }) => allowed)
}

test(
  'at every revision all answers agree with the bridge and OpenFGA, and stay the same afterwards',
  async () => {
    const states = []
    for (const seed of seeds) states.push(...(await checkHistory(seed)))
    // Histories in which no one ever gained anything would prove nothing.
    expect(new Set(states.map(String)).size).toBeGreaterThan(5)
    expect(states.flatMap((allowed) => difference(allowed, direct(allowed)))).not.toEqual([])
  },
  100_000 * seeds.length,
)
