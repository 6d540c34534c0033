import { readdir, readFile, stat, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { mintDevToken } from '@toolplane/dev-env/dev-directory'
import { decodeJwt } from 'jose'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { spawnDev } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { connectMcp, initialize, postMcp, toolNames } from '../support/mcp-client.ts'
import { descendantsOf, stillRunning } from '../support/processes.ts'
import { repositoryRoot, runCommand } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { textOf, unruly } from '../support/unruly.ts'
import { startUpstream } from '../support/upstream.ts'

let dir: string
let dev
let api

async function startDev() {
  dev = await spawnDev(dir, ['--port', '0', '--no-demo'], { DEV_ONLY_SECRET: 'of the dev' })
  api = createClient({ url: dev.ready.api, token: dev.ready.token })
}
beforeAll(async () => {
  dir = await temporaryDirectory()
  await startDev()
})
afterAll(() => dev?.stop())

const run = ([command, ...rest]: string[], options?) => runCommand([command, '--dir', dir, ...rest], options)
const remotely = () => ({
  env: { TOOLPLANE_API: dev.ready.api, TOOLPLANE_TOKEN: dev.ready.token, KEY: 'key-remote' },
})
const urlOf = (name) => `${dev.ready.gateway}/mcp/${name}`

async function add(name: string, words: string[], options?) {
  const result = await run(['add', name, ...words], options)
  expect(result).toMatchObject({ code: 0, stderr: expect.stringMatching(/^((warning|note): .*\n)*$/) })
  await api.apply([grant(name, name, ['user:alice'])], { wait: 'enforced' })
  return result
}

async function asAlice(name: string) {
  const client = await connectMcp(urlOf(name), { token: await mintDevToken(dir, 'alice') })
  onTestFinished(() => client.close())
  return client
}

async function upstreamWith(script) {
  const upstream = await startUpstream(script)
  onTestFinished(upstream.stop)
  return upstream
}

describe('add with a key', () => {
  test('takes it from a variable, a file or stdin, and shows it nowhere', async () => {
    const upstream = await upstreamWith({ bearer: 'key-one' })
    const file = join(await temporaryDirectory(), 'key')
    // As PowerShell's > writes it.
    await writeFile(file, '\uFEFFkey-one\r\n', 'utf16le')
    const results = await Promise.all([
      add('from-env', [upstream.url, '--key-env', 'KEY'], { env: { KEY: 'key-one' } }),
      add('from-file', [upstream.url, '--key-file', file]),
      add('from-stdin', [upstream.url, '--key-file', '-'], { input: 'key-one\n' }),
    ])
    for (const { stdout } of results) expect(stdout).toContain('the upstream lists 4 tools')
    for (const name of ['from-env', 'from-file', 'from-stdin'])
      expect(await toolNames(await asAlice(name))).toContain('get_doc')
    const policy = await api.get('GatewayPolicy', 'default', { namespace: 'tool-gateway' })
    expect(JSON.stringify([results, policy, await api.list('RoutePolicy')])).not.toContain('key-one')
    expect((await stat(join(dir, 'credentials', policy.spec.credentials[0].file))).mode & 0o777).toBe(0o600)
  })

  test('a replaced route sends neither key to the other upstream', async () => {
    const [first, second] = [await upstreamWith({}), await upstreamWith({})]
    const keysAt = ({ requests }) => [...new Set(requests.flatMap(({ headers }) => headers['x-key'] ?? []))]
    const keyed = ['--key-file', '-', '--key-header', 'X-Key']
    await add('moving', [first.url, ...keyed], { input: 'key-first' })
    expect((await run(['add', 'moving', second.url, ...keyed], { input: 'key-second' })).stderr).toContain(
      '--replace',
    )
    await asAlice('moving')
    await add('moving', [second.url, ...keyed, '--replace'], { input: 'key-second' })
    await asAlice('moving')
    await add('moving', [first.url, '--replace'])
    await asAlice('moving')
    expect([keysAt(first), keysAt(second)]).toEqual([['key-first'], ['key-second']])
  })

  test.each([
    ['by itself', '?v=2&api_key=a%26b+c', [], 'api_key'],
    ['when it is named', '?k=a%26b+c&v=2', ['--key-query', 'k'], 'k'],
    ['from a variable', '?v=2', ['--key-query', 'q', '--key-env', 'KEY'], 'q'],
  ])('sends it in the query, and shows it nowhere: %s', async (_, query, flags, parameter) => {
    const upstream = await upstreamWith({})
    const name = `query-${parameter.replace('_', '-')}`
    const result = await add(name, [upstream.url + query, ...flags, '-o', 'json'], { env: { KEY: 'a&b+c' } })
    await (await asAlice(name)).callTool({ name: 'get_doc' })
    const [{ url, headers }] = upstream.received('tools/call')
    const sent = Object.fromEntries(new URL(url, upstream.url).searchParams)
    expect([sent, headers.authorization]).toEqual([{ v: '2', [parameter]: 'a&b+c' }, undefined])
    expect(JSON.parse(result.stdout).spec.upstream.external.url).toBe(`${upstream.url}?v=2`)
    expect(JSON.stringify([result, await api.history({}), await api.exportState({})])).not.toMatch(
      /a(&|%26)b/,
    )
  })

  test.each([
    ['?api_key=key-typed-here&token=key-typed-too', [], 'only one key'],
    ['?api_key=key-typed-here&api_key=key-typed-too', [], 'only one key'],
    ['?api_key=key-typed-here', ['--key-env', 'PATH'], 'only one key'],
    ['?api_key=key-typed-here%0Aand', [], 'one line'],
    ['?api_key=REDACTED', [], 'no key is given'],
    ['', ['--key-query', 'k'], 'no key is given'],
  ])('refuses a URL with %s and %j', async (query, flags, cause) => {
    const { code, stderr } = await run(['add', 'bad', `https://mcp.invalid/mcp${query}`, ...flags])
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)])
    expect(stderr).not.toContain('key-typed')
  })

  test('away from a dev, a key in the URL is not sent to the API', async () => {
    const words = ['add', 'far', 'https://mcp.invalid/mcp?api_key=key-typed-here']
    const { code, stderr } = await runCommand(words, remotely())
    expect([code, stderr]).toEqual([1, expect.stringContaining('"queryParameter":"api_key"')])
    expect(stderr).not.toContain('key-typed-here')
  })

  test.each([
    [['--key-env', 'key-typed-here'], '', 'a variable that is set'],
    [['--key-file', 'key-typed-here'], '', 'ENOENT'],
    [['--key-file', '-'], 'key-typed-here\nand more', 'one line'],
    [['--key-file', '-'], 'key-typed-here'.repeat(2000), 'is over'],
    [['--key-file', '-'], '', 'one line'],
  ])('refuses %j with a bad key', async (flags, input, cause) => {
    const { code, stderr } = await run(['add', 'bad', 'https://mcp.invalid/mcp', ...flags], { input })
    expect([code, stderr]).toEqual([1, expect.stringContaining(cause)])
    expect(stderr).not.toContain('key-typed-here')
  })

  test("away from a dev, it says what the gateway's admin must do", async () => {
    const { code, stderr } = await runCommand(
      ['add', 'far', 'https://mcp.invalid/mcp', '--key-env', 'KEY'],
      remotely(),
    )
    expect([code, stderr]).toEqual([1, expect.stringMatching(/GatewayPolicy.*"hosts":\["mcp.invalid"\]/s)])
    await expect(api.get('ToolRoute', 'far')).rejects.toMatchObject({ status: 404 })
  })
})

describe('add with a command', () => {
  const everything = [
    process.execPath,
    'node_modules/@modelcontextprotocol/server-everything/dist/index.js',
    'stdio',
  ]

  /** Gives the ids of the processes that it started. */
  async function addCommand(name, words = everything, flags = [], options?) {
    const before = descendantsOf(dev.pid)
    await add(name, [...flags, '--', ...words], options)
    const started = descendantsOf(dev.pid).filter((id) => !before.includes(id))
    expect(started).not.toEqual([])
    return started
  }
  const untilEnded = (ids) => eventually(() => stillRunning(ids).length === 0)

  test('serves its tools and progress, with only the environment that it was given', async () => {
    const env = { PASSED: 'on', SHELL_SECRET: 'of the shell' }
    await addCommand('everything', everything, ['--env', 'PASSED', 'SET=a=b'], { env })
    const client = await asAlice('everything')
    const { PWD, SHLVL, _, ...given } = JSON.parse(
      (await client.callTool({ name: 'get-env' })).content[0].text,
    )
    expect(given).toEqual({ PASSED: 'on', SET: 'a=b', PATH: process.env.PATH, HOME: expect.any(String) })

    // The operation would outlast the test, so its first step can only have come while it ran.
    const heard = new AbortController()
    const long = { name: 'trigger-long-running-operation', arguments: { duration: 1000, steps: 10_000 } }
    await client.callTool(long, { signal: heard.signal, onprogress: () => heard.abort() }).catch(() => {})
    expect(heard.signal.aborted).toBe(true)
  })

  test('@playwright/mcp lists its tools, and ends with its route', async () => {
    const started = await addCommand('browser', [
      process.execPath,
      join(repositoryRoot, 'node_modules/@playwright/mcp/cli.js'),
    ])
    expect(await toolNames(await asAlice('browser'))).toContain('browser_navigate')
    await api.delete('ToolRoute', 'browser')
    await untilEnded(started)
  })

  test('a result of 11 MB arrives, and the route goes on', async () => {
    await addCommand('large', unruly)
    const client = await asAlice('large')
    expect((await textOf(client, 'large', { bytes: 11e6 })).length).toBe(11e6)
    expect(await textOf(client, 'junk')).toBe('after junk')
  })

  test('its listener answers no one but the gateway, and no web page', async () => {
    await addCommand('guarded')
    const { url } = (await api.get('ToolRoute', 'guarded')).spec.upstream.external
    const token = await mintDevToken(dir, 'alice')
    await api.apply([route('other/beside', url), grant('other/beside', 'beside', ['user:alice'])], {
      wait: 'enforced',
    })
    const status = async (at, credentials?) => (await postMcp(at, initialize, credentials)).status
    expect(await status(urlOf('guarded'), { token })).toBe(200)
    expect(await status(url)).toBe(403)
    expect(await status(url, { token })).toBe(403)
    expect(await status(urlOf('other.beside'), { token })).toBe(403)
    expect(await status(urlOf('guarded'), { token, headers: { origin: 'https://page.example.com' } })).toBe(
      403,
    )
  })

  test('one that fails says why, and leaves nothing', async () => {
    const before = await readdir(join(dir, 'commands'))
    const failing = await run([
      'add',
      'broken',
      '--',
      process.execPath,
      '-e',
      'console.error("no token"); process.exit(3)',
    ])
    expect([failing.code, failing.stderr]).toEqual([1, expect.stringMatching(/ended with 3.*no token/s)])
    expect((await run(['add', 'broken', '--', 'no-such-program'])).stderr).toContain('not found')
    expect(await readdir(join(dir, 'commands'))).toEqual(before)
    await expect(api.get('ToolRoute', 'broken')).rejects.toMatchObject({ status: 404 })
  })

  test('nothing is run without --, or through the API', async () => {
    const mark = join(dir, 'ran')
    expect((await run(['add', 'sly', 'touch', mark])).stderr).toContain('give one URL')
    expect((await runCommand(['add', 'sly', '--', 'touch', mark], remotely())).stderr).toContain(
      'only in a dev',
    )
    await api.apply([manifest('ToolServer', 'sly', { image: 'x', command: ['touch'], args: [mark] })], {
      wait: 'enforced',
    })
    await expect(readFile(mark)).rejects.toThrow('ENOENT')
  })

  test('it is started again after a crash and with dev, and ends with dev however that ends', async () => {
    const [server] = await addCommand('lasting')
    process.kill(server, 'SIGKILL')
    await untilEnded([server])
    const lists = () => eventually(async () => (await toolNames(await asAlice('lasting'))).includes('echo'))
    await lists()
    for (const signal of ['SIGINT', 'SIGKILL']) {
      const started = descendantsOf(dev.pid)
      await dev.stop(signal)
      await untilEnded(started)
      await startDev()
      await lists()
    }
  }, 240_000)
})

test('an agent can be tried from the command, which says when nothing would bind it', async () => {
  await add('acted', [(await upstreamWith({})).url])
  const typed = (line: string) => run(line.split(' '))
  expect((await typed('grant team:absent acted')).stderr).toContain('team:absent, which does not exist')
  expect((await typed('grant agent:bot acted --tools get_*')).stderr).toContain('nothing marks a request')
  const call = (tool) => typed(`call acted ${tool} --as alice --agent bot`)
  expect(await call('list_docs')).toMatchObject({ code: 1, stderr: expect.stringContaining('agentClients') })
  expect((await typed('call acted get_doc --agent bot')).stderr).toContain('needs --as')

  const { items } = await api.list('GatewayPolicy')
  const spec = { ...items[0]?.spec, agentClients: { 'bot-client': 'bot' } }
  await api.apply([manifest('GatewayPolicy', 'tool-gateway/default', spec)], { wait: 'enforced' })
  expect((await call('get_doc')).stderr).toContain('no_agent_grant')
  expect(await typed('grant user:alice --agent bot')).toMatchObject({
    code: 0,
    stderr: expect.not.stringContaining('nothing marks'),
  })
  expect((await call('get_doc')).stdout).toBe('called get_doc\n')
  expect((await call('list_docs')).stderr).toContain('no_agent_tool_grant')
})

describe('connect', () => {
  beforeAll(async () => {
    const upstream = await startUpstream()
    await api.apply([route('a/docs', upstream.sseUrl), grant('a/docs', 'docs', ['user:bob'])], {
      wait: 'enforced',
    })
    return upstream.stop
  })

  test('in dev, prints an entry that works for a year', async () => {
    const { stdout } = await run(['connect', 'a/docs', '--as', 'bob'])
    const { type, url, headers } = JSON.parse(stdout).mcpServers['a-docs']
    const client = await connectMcp(url, { headers })
    expect([type, await toolNames(client)]).toEqual(['http', expect.arrayContaining(['get_doc'])])
    await client.close()
    const { exp, iat, aud } = decodeJwt(headers.Authorization.replace('Bearer ', ''))
    expect([(exp - iat) / 86_400, aud]).toEqual([365, 'tool-gateway'])
  })

  test.each([
    ['claude-desktop', /"mcp-remote",\s+"http.*"AUTHORIZATION": "Bearer ey/s],
    ['codex', /^\[mcp_servers."a-docs"\]\nurl = "http.*\nhttp_headers = \{ Authorization = "Bearer ey/],
    ['cursor', /"mcpServers".*"url": "http/s],
    ['gemini', /"httpUrl": "http/],
    ['vscode', /"servers".*"type": "http"/s],
    ['windsurf', /"serverUrl": "http/],
  ])('knows the format of %s', async (client, format) => {
    expect((await run(['connect', 'a/docs', '--client', client])).stdout).toMatch(format)
  })

  test('elsewhere, prints the public URL and no token', async () => {
    const spec = { agentClients: { 'bot-client': 'bot' }, publicUrl: 'https://mcp.example.com' }
    await api.apply([manifest('GatewayPolicy', 'tool-gateway/default', spec)], { wait: 'enforced' })
    const { stdout } = await runCommand(['connect', 'a/docs', '-o', 'json'], remotely())
    expect(JSON.parse(stdout)).toEqual({ name: 'a-docs', url: 'https://mcp.example.com/a/docs/mcp' })
  })

  test('in dev too, a gateway that names a sign-in gets no token unless one is asked for', async () => {
    const signIn = { clientId: 'mcp-clients' }
    const spec = { agentClients: { 'bot-client': 'bot' }, publicUrl: 'https://mcp.example.com', signIn }
    await api.apply([manifest('GatewayPolicy', 'tool-gateway/default', spec)], { wait: 'enforced' })
    const entry = async (...words) =>
      JSON.parse((await run(['connect', 'a/docs', '-o', 'json', ...words])).stdout)
    expect(await entry()).toEqual({ name: 'a-docs', url: 'https://mcp.example.com/a/docs/mcp', signIn })
    expect(await entry('--as', 'bob')).toHaveProperty('headers.Authorization')
  })
})
