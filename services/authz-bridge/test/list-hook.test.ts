import { sightingChannel } from '@toolplane/events'
import { limits } from '@toolplane/model'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { ask, call } from './support/gateway.ts'
import { indexed, type Rig, startRig } from './support/rig.ts'

let rig: Rig
beforeAll(async () => {
  rig = await startRig()
})
afterAll(() => rig?.stop())

const listOf = (...names) => JSON.stringify({ tools: names.map((name) => ({ name })) })
const admit = async (server) => (await rig.check(server, 'alice', ask('tools/list'))).metadata
const getters = () =>
  rig.route(['user:alice tool_caller mcp:$', 'user:alice caller tool:$/get_*'], {
    entries: { people: ['get_*', 'put_*'], agents: [] },
  })

test('what is kept is kept to the byte, and is private', async () => {
  const kept = '{"name":"get_a", "inputSchema":{"maximum":18446744073709551615,"x":1.0}}'
  const result = `{"ttlMs":5,"cacheScope":"public","tools":[{"name":"put_a"},${kept},{"name":5},7]}`
  const { mutated } = await rig.gateway.trim(result, await admit(await getters()))
  expect(mutated.toString()).toBe(`{"ttlMs":5,"cacheScope":"private","tools":[${kept}]}`)
})

test('OpenFGA is asked about each grant, not each tool', async () => {
  const authz = await admit(await getters())
  const names = Array.from({ length: 500 }, (_, n) => `${n % 2 ? 'get' : 'put'}_${n}`)
  const before = rig.relay.checks.length
  const { mutated } = await rig.gateway.trim(listOf(...names), authz)
  expect(JSON.parse(mutated).tools).toHaveLength(250)
  expect(rig.relay.checks.length - before).toBe(2)
})

test('a list is trimmed up to the limit on tools, and refused past it', async () => {
  const authz = await admit(await getters())
  const names = Array.from({ length: limits.toolsPerList }, (_, n) => `get_${n}`)
  expect(JSON.parse((await rig.gateway.trim(listOf(...names), authz)).mutated).tools).toHaveLength(
    names.length,
  )
  const { error } = await rig.gateway.trim(listOf(...names, 'get_more'), authz)
  expect(error.reason).toContain(`over ${limits.toolsPerList} tools`)
})

test('a list is refused when its names are too long together', async () => {
  const authz = await admit(await getters())
  const names = Array.from({ length: limits.nameCharactersPerList / 1000 }, (_, n) => `get_${n}`.padEnd(1000))
  expect((await rig.gateway.trim(listOf(...names), authz)).error).toBeFalsy()
  const { error } = await rig.gateway.trim(listOf(...names, 'a'), authz)
  expect(error.reason).toContain(`over ${limits.nameCharactersPerList} characters`)
})

test('a list is refused when grants match it too many times over', async () => {
  const people = Array.from({ length: 50 }, (_, n) => '*'.repeat(n + 1))
  const authz = await admit(await rig.route(['user:alice caller mcp:$'], { entries: { people, agents: [] } }))
  const names = Array.from({ length: limits.matchesPerList / people.length }, (_, n) => `t${n}`)
  const { mutated } = await rig.gateway.trim(listOf(...names), authz)
  expect(JSON.parse(mutated).tools).toHaveLength(names.length)
  expect((await rig.gateway.trim(listOf(...names, 'a'), authz)).error.data.reason).toBe('too_many_matches')
})

test('it fails closed', async () => {
  const server = await getters()
  const authz = await admit(server)
  const refusal = async (...request) => (await rig.gateway.trim(...request)).error.data.reason
  const ofCall = (await rig.check(server, 'alice', call('get_a'))).metadata
  expect(await refusal(listOf('get_a'), ofCall)).toBe('no_identity')
  expect(await refusal(listOf('get_a'), undefined)).toBe('no_identity')
  expect(await refusal('{"tools":', authz)).toBe('unreadable_request')
  await rig.push({ blocked: ['user:alice'] })
  expect(await refusal(listOf('get_a'), authz)).toBe('blocked')
  await rig.push({ blocked: [], routes: [[server, indexed(server, { fingerprint: 'new' })]] })
  expect(await refusal(listOf('get_a'), authz)).toBe('stale_config')
})

test("a route's whole list is reported, once however often it passes", async () => {
  const sightings = []
  rig.bus.subscribe(sightingChannel, (sighting) => {
    sightings.push(sighting)
    return { taken: true, missing: [] }
  })
  await rig.bus.connection.flush()
  const [server, later] = [await getters(), await getters()]
  for (const route of [server, server, server, later])
    await rig.gateway.trim(listOf('get_a', 'put_a'), await admit(route))
  await eventually(() => sightings.some(({ serverId }) => serverId === later))
  expect(sightings.filter(({ serverId }) => serverId === server)).toMatchObject([
    { serverId: server, fingerprint: 'current', tools: [{ name: 'get_a' }, { name: 'put_a' }] },
  ])
})
