import { readdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { mintDevToken } from '@toolplane/dev-env/dev-directory'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { listenerFile } from '@toolplane/dev-env/stdio/registry'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { spawnDev } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { grant } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { descendantsOf, stillRunning } from '../support/processes.ts'
import { runCommand } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

// These tests are one story, told in order, on one directory.
let dir: string
let dev
let api
let first
let second
let before: number
let added: number
let started: number[]

const enforced = { wait: 'enforced' } as const
const everything = ['node_modules/@modelcontextprotocol/server-everything/dist/index.js', 'stdio']

async function startDev() {
  dev = await spawnDev(dir)
  api = createClient({ url: dev.ready.api, token: dev.ready.token })
}

const tryRun = ([command, ...rest]: unknown[], input = '') =>
  runCommand([command, '--dir', dir, ...rest].map(String), { input })

async function run(words: unknown[], input?: string) {
  const result = await tryRun(words, input)
  expect(result).toMatchObject({ code: 0 })
  return result
}

async function rollBack(...words: unknown[]) {
  // A catalog that came between the command's plan and its write would put the plan out of date.
  for (const { metadata } of (await api.list('ToolRoute')).items)
    await eventually(async () => (await api.refreshTools(metadata.name)).listed)
  return run(['rollback', ...words, '--yes'])
}

async function toolsOf(name: string) {
  const client = await connectMcp(`${dev.ready.gateway}/mcp/${name}`, {
    token: await mintDevToken(dir, 'alice'),
  })
  return toolNames(client).finally(() => client.close())
}

async function expectBothWork() {
  expect(await toolsOf('keyed')).toContain('get_doc')
  expect(await toolsOf('command')).toContain('echo')
}

beforeAll(async () => {
  dir = await temporaryDirectory()
  first = await startUpstream({ bearer: 'key-first' })
  second = await startUpstream({ bearer: 'key-second', tools: ['other'] })
  await startDev()
  before = (await api.exportState({})).revision
  const running = descendantsOf(dev.pid)
  await run(['add', 'keyed', first.url, '--key-file', '-'], 'key-first')
  await run(['add', 'command', '--', process.execPath, ...everything])
  started = descendantsOf(dev.pid).filter((id) => !running.includes(id))
  const grants = ['keyed', 'command'].map((name) => grant(name, name, ['user:alice']))
  added = (await api.apply(grants, enforced)).revision
})
afterAll(() => Promise.all([dev?.stop(), first?.stop(), second?.stop()]))

test('a rollback past add stops the command, and can be undone', async () => {
  await rollBack(before)
  expect(started).not.toEqual([])
  await eventually(() => stillRunning(started).length === 0)
  await api.rollback({ toRevision: added }, enforced)
  await expectBothWork()
})

test('it can be undone one route at a time, which the plan says takes the credential too', async () => {
  await rollBack(before)
  const plan = await tryRun(['rollback', added, 'keyed'])
  expect([plan.code, plan.stderr]).toEqual([2, expect.stringContaining('first returns to GatewayPolicy')])
  expect((await api.list('GatewayPolicy')).items).toEqual([])
  await rollBack(added, 'keyed')
  await rollBack(added, '-n', 'default')
  await expectBothWork()
})

test('deleted routes can be restored', async () => {
  for (const name of ['keyed', 'command']) await api.delete('ToolRoute', name, enforced)
  await rollBack(added)
  await expectBothWork()
})

test('replaced routes can be restored, and replaced again, each with its own key', async () => {
  for (const name of ['keyed', 'command'])
    await run(['add', name, second.url, '--key-file', '-', '--replace'], 'key-second')
  const replaced = (await api.exportState({})).revision
  await rollBack(added, '-n', 'default')
  await expectBothWork()
  await rollBack(replaced)
  expect(await toolsOf('keyed')).toEqual(['other'])
  await rollBack(added)
})

test('a rollback across a restart leads to the servers, although their ports are taken', async () => {
  const urls = [
    (await api.get('ToolRoute', 'command')).spec.upstream.external.url,
    (await api.get('ToolServer', 'demo')).status.url,
  ]
  await rollBack(before)
  await dev.stop()
  // The last release did not write this file.
  await rm(listenerFile(dir))
  for (const url of urls) {
    const { stop } = await serveHttp(
      (_, response) => response.writeHead(404).end(),
      Number(new URL(url).port),
    )
    onTestFinished(stop)
  }
  await startDev()
  await rollBack(added)
  await expectBothWork()

  await api.rollback({ toRevision: added }, enforced)
  await eventually(expectBothWork)
  await eventually(async () => (await toolsOf('demo')).includes('get_doc'))
})

test('dev forget deletes only what no route uses, and a later plan says what is gone', async () => {
  const stored = async () => (await readdir(dir, { recursive: true })).filter((file) => /^c\w+s\//.test(file))
  const { credential } = (await api.get('RoutePolicy', 'keyed')).spec.upstreamAuth
  expect((await tryRun(['dev', 'forget', credential, '--yes'])).stderr).toContain('a route uses it')
  await run(['dev', 'forget', '--yes'])
  await expectBothWork()

  for (const name of ['keyed', 'command']) await api.delete('ToolRoute', name, enforced)
  expect(await tryRun(['dev', 'forget'])).toMatchObject({
    code: 2,
    stdout: expect.stringContaining(credential),
  })
  expect(await stored()).toContain(join('credentials', credential))
  const { revision } = await api.exportState({})
  await run(['dev', 'forget', '--yes'])
  expect(
    (await api.history({ kind: 'GatewayPolicy' })).items.filter((one) => one.revision > revision),
  ).toHaveLength(1)
  expect(await stored()).toEqual([])
  expect((await api.list('GatewayPolicy')).items[0].spec.credentials).toEqual([])
  expect((await tryRun(['rollback', added])).stderr).toContain('default/keyed was deleted')
})
