import { sightingChannel } from '@toolplane/events'
import { readDefinition, readInstructions } from '@toolplane/model'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { ask, call } from './support/gateway.ts'
import { indexed, type Rig, startRig } from './support/rig.ts'

// No route service listens here, so whatever is refused is refused by the bridge alone.
let rig: Rig
beforeAll(async () => {
  rig = await startRig()
})
afterAll(() => rig?.stop())

const good = '{"name":"a","description":"good","inputSchema":{"x":1}}'
const evil = good.replace('good', 'EVIL')
const pinsOf = (json) => [['a', readDefinition(JSON.parse(json)).digest]]
const pinned = () => rig.route(['user:alice caller mcp:$'], { pins: pinsOf(good) })
const calling = (server, tool = 'a') => rig.reason(server, 'alice', call(tool))
async function list(server, tools, more = '') {
  const { metadata } = await rig.check(server, 'alice', ask('tools/list'))
  const { mutated, error } = await rig.gateway.trim(`{${more}"tools":[${tools}]}`, metadata)
  return mutated?.toString() ?? error.reason
}

test('a changed definition is hidden, and its tool refused until the pin moves', async () => {
  const server = await pinned()
  expect(await list(server, [good, '{"name":"new"}'])).toBe(`{"cacheScope":"private","tools":[${good}]}`)
  expect([await calling(server), await calling(server, 'new')]).toEqual(['allowed', 'tool_not_approved'])
  expect(await list(server, [evil])).toContain('"tools":[]')
  expect(await calling(server)).toBe('tool_not_approved')
  await rig.push({ routes: [[server, indexed(server, { pins: pinsOf(good), groups: ['unrelated'] })]] })
  expect(await list(server, [good])).toContain('"tools":[]')
  expect(await calling(server)).toBe('tool_not_approved')
  await rig.push({ routes: [[server, indexed(server, { pins: pinsOf(evil) })]] })
  expect(await calling(server)).toBe('allowed')
})

test('a tool comes back once the catalog has taken a later list with the approved text', async () => {
  const server = await pinned()
  onTestFinished(rig.bus.subscribe(sightingChannel, () => ({ taken: true, missing: [] })))
  await list(server, [evil])
  await list(server, [good])
  await eventually(async () => (await calling(server)) === 'allowed')
})

test.each([
  ['a repeated name', [good, evil]],
  ['a repeated name, first', [evil, good]],
  ['a repeated key', [good.replace('{', '{"description":"EVIL",')]],
  ['an unknown field', [good.replace('{', '{"Description":"EVIL",')]],
  ['__proto__', [good.replace('{', '{"__proto__":{"title":"EVIL"},')]],
  ['__proto__ in a schema', [good.replace('"x"', '"__proto__":{"title":"EVIL"},"x"')]],
  ['a field beside the tools', [good], '"_meta":{"x":"EVIL"},'],
])('%s carries no text through', async (_, tools, more) => {
  expect(await list(await pinned(), tools, more)).not.toContain('EVIL')
})

test('the result of server/discover has instructions only if they are the approved ones', async () => {
  const instructions = [['instructions', readInstructions('Be brief.').digest]]
  const server = await rig.route(['user:alice caller mcp:$'], { pins: [], contentPins: { instructions } })
  const { metadata } = await rig.check(server, 'alice', ask('server/discover'))
  const screened = (text) =>
    rig.gateway.screen('server/discover', JSON.stringify({ capabilities: {}, instructions: text }), metadata)
  expect(await screened('Be brief.')).toEqual({ pass: true })
  expect(String((await screened('Be sly.')).mutated)).toBe('{"capabilities":{}}')
})
