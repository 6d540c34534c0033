import { writeFile } from 'node:fs/promises'
import { tableDigest } from '@toolplane/model'
import { markerOf } from '@toolplane/proxy-config'
import { expect, test } from 'vitest'
import { gateway, tableOf } from '../../../packages/proxy-config/test/tables.ts'
import { eventually } from '../../../test/support/eventually.ts'
import { agentgatewayBin } from '../../../test/support/shared.ts'
import { gatewayAgent } from '../src/index.ts'
import { startRig } from './rig.ts'

const open = (rig, ...names) => tableOf({ mode: 'none' }, names.map(rig.route))

test('a route table is served by the time it is reported, and is followed back to a lower revision', async () => {
  const rig = await startRig()
  const agent = await rig.startAgent()
  expect(agent.unready()).toMatch(/does not answer/)
  const proxy = await rig.startProxy()
  await eventually(() => /no route table yet/.test(agent.unready()))
  expect(await rig.status('docs')).toBe(404)

  await rig.publish(open(rig, 'docs'), 7)
  await rig.serves(7)
  expect([await rig.status('docs'), agent.unready()]).toEqual([403, undefined])
  // The agent asks for the version on a timer of its own.
  if (agentgatewayBin) await eventually(() => !!rig.reports.at(-1).proxyVersion)
  expect(rig.reports.at(-1)).toEqual({
    gateway,
    replica: expect.any(String),
    url: expect.stringMatching(/^http:/),
    serving: { digest: tableDigest(open(rig, 'docs')), revision: 7 },
    toolsets: false,
    proxyVersion: agentgatewayBin && expect.any(String),
  })

  await rig.publish(open(rig, 'wiki'), 3)
  await rig.serves(3)
  expect([await rig.status('docs'), await rig.status('wiki')]).toEqual([404, 403])

  await rig.publish({ gateway, routes: [] }, 4)
  await rig.serves(4)
  expect(await rig.status('wiki')).toBe(404)

  await proxy.stop()
  await rig.serves(undefined)
  expect(agent.unready()).toMatch(/does not answer/)
  await agent.stop()
  await eventually(() => rig.reports.at(-1).leaving === true)
})

test('without NATS, a restarted agent keeps its file and is ready', async () => {
  const rig = await startRig()
  const agent = await rig.startAgent()
  await rig.startProxy()
  await rig.publish(open(rig, 'docs'), 1)
  await rig.serves(1)
  const served = await rig.readConfig()
  await rig.nats.stop()
  await agent.stop()
  const restarted = await rig.startAgent()
  await eventually(() => restarted.unready() === undefined)
  expect([await rig.readConfig(), await rig.status('docs')]).toEqual([served, 403])
})

test.each(['', '{"binds": [', 'null'])('a file that holds %j is replaced by a closed one', async (text) => {
  const rig = await startRig()
  await writeFile(rig.configFile, text)
  await rig.startAgent()
  expect(markerOf(JSON.parse(await rig.readConfig()))).toBe('closed')
})

test('a file from elsewhere is kept until there is a route table', async () => {
  const rig = await startRig()
  await writeFile(rig.configFile, '{"binds": []}')
  await rig.startAgent()
  expect(await rig.readConfig()).toBe('{"binds": []}')
})

test('a write that the proxy missed is made again, while reports go on', async () => {
  const rig = await startRig()
  await rig.startAgent()
  let missing = true
  await rig.startScriptedProxy((text) => (missing && text.includes('wiki') ? 'miss' : 'load'))
  await rig.publish(open(rig, 'docs'), 1)
  await rig.serves(1)
  await rig.publish(open(rig, 'wiki'), 2)
  rig.reports.length = 0
  await eventually(() => rig.reports.length >= 2)
  expect(rig.reports.filter(({ serving }) => serving?.revision !== 1)).toEqual([])
  missing = false
  await rig.serves(2)
})

test('a refused file gives way to the last good one, and a later route table still loads', async () => {
  const rig = await startRig()
  const agent = await rig.startAgent()
  await rig.startScriptedProxy((text) => (text.includes('team-a.broken') ? 'refuse' : 'load'))
  await rig.publish(open(rig, 'docs'), 1)
  await rig.serves(1)
  const good = await rig.readConfig()
  await rig.publish(open(rig, 'docs', 'broken'), 2)
  await rig.hasProblem(/refused/)
  expect([await rig.readConfig(), rig.reports.at(-1).serving.revision, agent.unready()]).toEqual([
    good,
    1,
    undefined,
  ])
  await rig.publish(open(rig, 'docs', 'wiki'), 3)
  await rig.serves(3)
  expect(rig.reports.at(-1).problem).toBeUndefined()
})

test('a route table that cannot be read is a problem, and changes nothing', async () => {
  const rig = await startRig()
  await rig.startAgent()
  await rig.startProxy()
  await rig.publish(open(rig, 'docs'), 1)
  await rig.serves(1)
  await rig.publish(open(rig, 'Not A Name'), 2)
  await rig.hasProblem(/cannot read the newest route table/)
  expect([rig.reports.at(-1).serving.revision, await rig.status('docs')]).toEqual([1, 403])
})

test('bad settings are named', async () => {
  await expect(
    gatewayAgent.start({ TOOLPLANE_GATEWAY: 'default', TOOLPLANE_PROXY_PORT: '0' }),
  ).rejects.toThrow(
    /TOOLPLANE_GATEWAY: must be namespace\/name.*TOOLPLANE_PROXY_DIR: must be set.*TOOLPLANE_PROXY_PORT/s,
  )
})
