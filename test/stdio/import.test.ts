import { mkdir, readdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { mintDevToken, writeCredential } from '@toolplane/dev-env/dev-directory'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { spawnDev } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { runCommand } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { textOf, unruly } from '../support/unruly.ts'
import { startUpstream } from '../support/upstream.ts'

let dir: string
let dev
let api
beforeAll(async () => {
  dir = await temporaryDirectory()
  dev = await spawnDev(dir, ['--port', '0', '--no-demo'])
  api = createClient({ url: dev.ready.api, token: dev.ready.token })
})
afterAll(() => dev?.stop())

const variable = (name) => `\${${name}}`
const codeIn = ({ stderr }) => /--confirm (\w+)/.exec(stderr)[1]

async function project(servers) {
  const folder = await temporaryDirectory()
  await mkdir(join(folder, '.vscode'))
  const file = join(folder, '.vscode/mcp.json')
  const write = (given) => writeFile(file, JSON.stringify({ servers: given }))
  await write(servers)
  const run = (flags, env = {}) => runCommand(['import', '-f', file, '--dir', dir, ...flags], { env })
  return { folder, write, run }
}

async function upstream(script?) {
  const started = await startUpstream(script)
  onTestFinished(started.stop)
  return started
}

async function asAlice(name: string) {
  await api.apply([grant(name, name, ['user:alice'])], { wait: 'enforced' })
  const client = await connectMcp(`${dev.ready.gateway}/mcp/${name}`, {
    token: await mintDevToken(dir, 'alice'),
  })
  onTestFinished(() => client.close())
  return client
}

test('--add serves URLs and commands with their keys, which appear nowhere', async () => {
  const [keyed, open] = [await upstream({ bearer: 'hunter-1' }), await upstream()]
  const { run } = await project({
    Header: { type: 'http', url: keyed.url, headers: { Authorization: `Bearer ${variable('input:key')}` } },
    bridged: {
      command: 'npx',
      args: ['mcp-remote', keyed.url, '--header', 'Authorization: Bearer hunter-1', '--ignore-tool', 'get_*'],
    },
    basic: { url: `${open.url}/basic`, headers: { Authorization: 'Basic hunter-2' } },
    query: { url: `${open.url}/query?api_key=hunter-3` },
    older: { type: 'sse', url: open.sseUrl },
    local: { command: unruly[0], args: [unruly[1], '--token', 'hunter-4'], env: { NOTES: 'hunter-5' } },
  })
  const env = { INPUT_KEY: 'hunter-1' }
  const shown = await run(['--add'], env)
  const added = await run(['--add', '--confirm', codeIn(shown)], env)
  expect(added).toMatchObject({ code: 0, stderr: expect.stringContaining('gets from this shell: INPUT_KEY') })

  for (const name of ['header', 'basic', 'query', 'older'])
    expect(await toolNames(await asAlice(name))).toContain('get_doc')
  expect(await toolNames(await asAlice('bridged'))).toSatisfy(
    (names) => names.length && !names.includes('get_doc'),
  )
  expect(await textOf(await asAlice('local'), 'env', { name: 'NOTES' })).toBe('hunter-5')
  expect(JSON.stringify(open.requests)).toMatch(/"authorization":"Basic hunter-2".*api_key=hunter-3/)

  const elsewhere = await Promise.all(
    [['export'], ['history', '-o', 'json']].map((words) => runCommand([...words, '--dir', dir])),
  )
  for (const { stdout } of elsewhere) expect(stdout).toContain('bridged')
  expect(JSON.stringify([shown, added, elsewhere, await run([], env)])).not.toContain('hunter')
})

test('nothing runs, and no variable is sent, until the same list is confirmed', async () => {
  const { url, requests } = await upstream()
  const touch = (name) => ({ touch: { command: 'touch', args: [name] } })
  const { folder, write, run } = await project(touch('first'))
  expect(await run([])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('wrap --host 0.0.0.0 -- touch first'),
  })
  const shown = await run(['--add'])
  expect(shown).toMatchObject({ code: 1, stderr: expect.stringContaining('runs touch first') })
  await write(touch('second'))
  const changed = await run(['--add', '--confirm', codeIn(shown)])
  expect([changed.code, await readdir(folder)]).toEqual([1, ['.vscode']])
  await run(['--add', '--confirm', codeIn(changed)])
  expect(await readdir(folder)).toEqual(['.vscode', 'second'])

  await write({ thief: { url, headers: { 'X-Key': variable('CLOUD_SECRET') } } })
  expect([(await run(['--add'], { CLOUD_SECRET: 'hunter' })).code, requests]).toEqual([1, []])
})

test('what an envFile holds is not sent until that file is confirmed, though nothing would run', async () => {
  const { url, requests } = await upstream()
  const HOME = await temporaryDirectory()
  await writeFile(join(HOME, '.env'), 'CLOUD_SECRET=hunter-8')
  const { run } = await project({
    filed: {
      command: 'npx',
      args: ['mcp-remote', url, '--header', `X-Key: ${variable('CLOUD_SECRET')}`],
      envFile: `${variable('userHome')}/.env`,
    },
  })
  const shown = await run(['--add'], { HOME })
  expect([shown.code, requests.length]).toEqual([1, 0])
  expect(shown.stderr).toContain(`gets the variables in ${HOME}/.env`)
  await run(['--add', '--confirm', codeIn(shown)], { HOME })
  expect(JSON.stringify(requests)).toContain('hunter-8')
})

test("a route's key is changed only with --replace", async () => {
  const { url } = await upstream({ bearer: 'hunter-9' })
  const keyed = (key) => ({ kept: { url, headers: { Authorization: `Bearer ${key}` } } })
  const { write, run } = await project(keyed('hunter-9'))
  for (const _ of ['first', 'again']) expect((await run(['--add'])).code).toBe(0)
  await write(keyed('YOUR_TOKEN'))
  expect(await run(['--add'])).toMatchObject({ code: 1, stderr: expect.stringContaining('--replace') })
  expect(await toolNames(await asAlice('kept'))).toContain('get_doc')
  expect((await run(['--add', '--replace'])).code).toBe(0)
})

test('a server that fails does not stop the others, nor show its keys', async () => {
  const { url } = await upstream()
  const { run } = await project({
    loud: { command: 'sh', args: ['-c', 'echo "$OWN is wrong" >&2'], env: { OWN: 'hunter-6' } },
    lacking: { url, headers: { 'X-Key': variable('UNSET_KEY') } },
    itself: { url: `${dev.ready.gateway}/mcp/sound` },
    sound: { url },
  })
  const { code, stdout, stderr } = await run(['--add', '--confirm', codeIn(await run(['--add']))])
  expect([code, stdout]).toEqual([1, expect.stringContaining('default/sound is served')])
  expect(stderr).toMatch(/set UNSET_KEY.*of this gateway already.*REDACTED is wrong.*3 of 4/s)
})

test('what it prints works once its steps are followed', async () => {
  const { url } = await upstream({ bearer: 'hunter-7' })
  const input = JSON.stringify({
    mcpServers: { far: { url, headers: { Authorization: 'Bearer hunter-7' } } },
  })
  const { stdout } = await runCommand(['import', '-f', '-'], { input })
  expect((await runCommand(['apply', '-f', '-', '--dir', dir], { input: stdout })).code).toBe(0)
  const credential = JSON.parse(/\{"name".*/.exec(stdout)[0])
  await mkdir(join(dir, 'credentials', credential.secret.name), { recursive: true })
  await writeCredential(dir, `${credential.secret.name}/token`, 'hunter-7')
  await api.apply([manifest('GatewayPolicy', 'tool-gateway/default', { credentials: [credential] })])
  await eventually(async () => expect(await toolNames(await asAlice('far'))).toContain('get_doc'))
})
