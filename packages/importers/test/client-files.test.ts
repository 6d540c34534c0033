import { describe, expect, test } from 'vitest'
import { readClientFile } from '../src/index.ts'

const envFiles = { '/project/.env': { FROM_FILE: 'filed', DROPPED: 'x' } }
const read = (file, environment = {}, preferPackage = false) =>
  readClientFile(
    typeof file === 'string' ? file : JSON.stringify(file),
    {
      environment: { HOME: '/home/me', ...environment },
      workspace: '/project',
      readEnvFile: (path) => envFiles[path],
    },
    preferPackage,
  )
const one = (entry, environment?) => read({ mcpServers: { it: entry } }, environment)[0]
const variable = (inside) => `\${${inside}}`
const url = 'https://mcp.example.com/mcp'
const random = 'q7Zk2mW9xB4nT6vR8yL3'

/** All that may be printed of a server. */
const printable = ({ remote, command, ...rest }) =>
  JSON.stringify([rest, command?.shown, { ...remote, key: { ...remote?.key, value: '' } }])

describe('a remote server', () => {
  test.each([
    [{ headers: { Authorization: 'Bearer hunter2' } }, {}],
    [{ headers: { authorization: 'bearer\u00a0hunter2 ' } }, {}],
    [{ headers: { Authorization: 'hunter2' } }, { prefix: '' }],
    [{ headers: { 'X-API-Key': 'hunter2', Accept: 'application/json' } }, { header: 'X-API-Key' }],
    [{ headers: { 'X-Team': variable('TEAM_TOKEN') } }, { header: 'X-Team' }],
    [{ headers: { 'X-Team': variable('NO_TOKEN:-hunter2') } }, { header: 'X-Team' }],
    [{ url: `${url}?apiKey=hunter2#hunter2` }, { queryParameter: 'apiKey' }],
    [{ url: `${url}?k=${variable('env:TEAM_TOKEN')}` }, { queryParameter: 'k' }],
  ])('gives up the key of %j', (entry, place) => {
    const server = one({ type: 'http', url, ...entry }, { TEAM_TOKEN: 'hunter2' })
    expect(server.remote).toEqual({ url, key: { value: 'hunter2', ...place } })
    expect(printable(server)).not.toContain('hunter2')
  })

  test('keeps the rest of its query, and names headers that are not sent', () => {
    const server = one({
      type: 'sse',
      url: `${url}?team=a%20b&id=${random}+`,
      headers: { 'X-Region': 'north' },
    })
    const key = { value: `${random}+`, queryParameter: 'id' }
    expect(server.remote).toEqual({ url: `${url}?team=a%20b`, transport: 'sse', key })
    expect(server.notes).toEqual([expect.stringContaining('X-Region')])
  })

  test.each([
    [{ url: `https://mcp.example.com/s/${random}/mcp` }, 'seems to hold a key'],
    [{ url: `${url}?${random}` }, 'seems to hold a key'],
    [{ url: `${url}/${variable('TEAM_TOKEN')}` }, 'seems to hold a key'],
    [{ url: 'https://me:hunter2@mcp.example.com/mcp' }, 'password'],
    [{ url: `${url}?token=hunter2`, headers: { 'X-Key': random } }, 'token and X-Key'],
    [{ url: `${variable('BASE')}/mcp` }, 'needs BASE'],
    [{ url, headers: { 'X-Key': variable('command:ext.key') } }, 'only its client'],
    [{ url, headers: ['Authorization: hunter2'] }, 'headers:'],
    [{ url, headers: { 'Authorization: hunter2': 'x' } }, 'headers is not valid'],
    [{ url, type: 'ws' }, 'its type'],
    [{ url, disabled: true }, 'disabled'],
    [{ url, tools: [] }, 'no tool'],
    [{ command: 'serve', sandboxEnabled: true }, 'sandbox'],
    [{ command: 'serve', envFile: 'absent' }, 'envFile'],
    [{ command: 'serve', env: { 'KEY=hunter2': '' } }, 'names of its environment'],
    ['hunter2', 'its entry'],
  ])('%j is left out', (entry, problem) => {
    const server = one(entry, { TEAM_TOKEN: 'hunter2' })
    expect([server.problem, server.remote, server.command]).toEqual([
      expect.stringContaining(problem),
      undefined,
      undefined,
    ])
    expect(printable(server)).not.toMatch(new RegExp(`hunter2|${random}`))
  })

  test.each([
    ['npx', ['-y', 'mcp-remote@latest']],
    ['cmd', ['/c', 'npx', 'mcp-remote']],
    ['/usr/local/bin/mcp-remote', []],
  ])('behind mcp-remote, run by %s, is reached directly', (command, launch) => {
    const flags = [
      '--header',
      `Authorization:${variable('AUTH')}`,
      '--transport',
      'sse-only',
      '--ignore-tool',
      'delete*',
    ]
    const server = one({
      command,
      args: [...launch, url, ...flags, '--enable-proxy'],
      env: { AUTH: 'Bearer hunter2' },
    })
    expect(server).toMatchObject({
      remote: { url, transport: 'sse', key: { value: 'hunter2' } },
      deny: ['delete*'],
      notes: ['not read: --enable-proxy'],
    })
  })
})

describe('a command', () => {
  test.each([
    [
      ['--api-key', 'hunter 2$'],
      ['--api-key', 'REDACTED'],
    ],
    [['--password=hunter 2'], ['--password=REDACTED']],
    [
      ['-c', 'serve --token "$(cat id)"'],
      ['-c', 'serve --token "REDACTED_MAY_BE_CODE"'],
    ],
    [
      ['-e', 'GITHUB_TOKEN=hunter2'],
      ['-e', 'GITHUB_TOKEN=REDACTED'],
    ],
    [['postgres://me:hun@ter2@db/main'], ['postgres://me:REDACTED@db/main']],
    [[`${url}?token=hunter2&team=a`], [`${url}?token=REDACTED&team=a`]],
    [
      ['--config', '{"apiKey":"hunter 2","team":"a"}'],
      ['--config', '{"apiKey":"REDACTED","team":"a"}'],
    ],
    [
      ['-H', 'Authorization: Basic hunter2'],
      ['-H', 'Authorization: REDACTED'],
    ],
    [
      ['-c', 'TOKEN=hunter2 serve --secret hunter2; other'],
      ['-c', 'TOKEN=REDACTED serve --secret REDACTED; other'],
    ],
    [[random], ['REDACTED']],
    [[`notes@sha256:${'4e1f'.repeat(16)}`]],
    [['--no-auth', '--port', '80', '@modelcontextprotocol/server-sequential-thinking@2025.11.25']],
  ])('with %j is shown without its keys, and run with them', (args, shown = args) => {
    const { command } = one({ command: 'serve', args })
    expect([command.words, command.shown.words]).toEqual([
      ['serve', ...args],
      ['serve', ...shown],
    ])
  })

  test('shows the values that choose its code, and no others', () => {
    const env = {
      NOTION: 'hunter2',
      NODE_OPTIONS: '--require ./hook.js',
      NODE_AUTH_TOKEN: 'hunter2',
      WHAT: 'other',
    }
    expect(one({ command: 'npx', args: [variable('WHAT')], env }).command.shown).toEqual({
      words: ['npx', 'other'],
      cwd: '/project',
      env: [
        ['NOTION', undefined],
        ['NODE_OPTIONS', '--require ./hook.js'],
        ['NODE_AUTH_TOKEN', undefined],
        ['WHAT', undefined],
      ],
    })
  })
})

test("VS Code's file may have comments, trailing commas, inputs and its own variables", () => {
  const file = `// Ours
  {
    "inputs": [{"id": "api-key", "password": true}, {"id": "region", "default": "north"},],
    "servers": { /* "old": {}, */
      "My Notes": {
        "command": "\${userHome}/serve", "cwd": "tools", "envFile": "\${workspaceFolder}/.env",
        "args": ["\${input:region}", "\${env:ABSENT}", "\${a + b}", 80, "https://example.com//x"],
        "env": {"KEY": "\${input:api-key}", "DROPPED": null},
        "dev": {},
      },
    },
  }`
  const [server] = read(file, { INPUT_API_KEY: 'hunter2' })
  expect(server).toMatchObject({
    name: 'my-notes',
    reads: ['INPUT_API_KEY'],
    missing: ['ABSENT'],
    notes: ['not read: dev'],
  })
  expect(server.command).toMatchObject({
    words: ['/home/me/serve', 'north', variable('ABSENT'), variable('a + b'), '80', 'https://example.com//x'],
    cwd: '/project/tools',
  })
  expect(server.command.env).toEqual({ FROM_FILE: 'filed', KEY: 'hunter2' })
  expect(read(`{"mcp": ${file}}`)[0].missing).toEqual(['INPUT_API_KEY', 'ABSENT'])
})

test('no two servers get one name', () => {
  const ids = ['a-b', 'A B', 'a_b', '文書', '笔记', '__proto__', 'constructor']
  const names = read(`{"servers": {${ids.map((id) => `"${id}": {"url": "${url}"}`)}}}`).map(
    ({ name }) => name,
  )
  expect([names[0], new Set(names).size]).toEqual(['a-b', ids.length])
})

test.each([
  [
    '{"mcpServers": {\n  "a": {"env": {"KEY": hunter2}}}}',
    /^line 2, column 24: this is not JSON \(invalid symbol\)$/,
  ],
  ['{"mcpServers": {"a": {"command": "C:\\Users\\me"}}}', /invalid escape/],
  ['{"mcpServers": []}', /must be an object/],
  ['{"projects": {"a": {"mcpServers": {}}}}', /at its top/],
])('%s is refused', (file, message) => {
  expect(() => read(file)).toThrow(message)
})

test.each(['binds: []\n# "servers": 1', '{"binds": [{"servers": []}]}'])("%j is no client's file", (file) => {
  expect(read(file)).toBeUndefined()
})

describe("the registry's server.json", () => {
  const key = { name: 'WEATHER_KEY', isRequired: true, isSecret: true }
  const npm = {
    registryType: 'npm',
    identifier: '@acme/weather',
    version: '1.2.0',
    transport: { type: 'stdio' },
    environmentVariables: [key, { name: 'UNITS', default: 'metric' }, { name: 'DEBUG' }],
    packageArguments: [
      { type: 'positional', value: 'start' },
      { type: 'named', name: '--city', isRequired: true },
      { type: 'named', name: '--port' },
    ],
  }
  const hosted = {
    type: 'streamable-http',
    url: 'https://{tenant}.example.com/mcp',
    variables: { tenant: { default: 'mcp' } },
    headers: [{ name: 'Authorization', value: 'Bearer {token}', isSecret: true }],
  }
  const file = {
    name: 'com.acme/mcp',
    remotes: [{ type: 'sse', url: `${url}/sse` }, hosted],
    packages: [npm],
  }

  test('gives its streamable URL, with its variables filled', () => {
    expect(read({ server: file }, { INPUT_TOKEN: 'hunter2' })).toMatchObject([
      { name: 'acme', remote: { url, transport: 'http', key: { value: 'hunter2' } }, missing: [] },
    ])
    expect(read(file, { INPUT_TENANT: 'own' })).toMatchObject([
      { remote: { url: 'https://own.example.com/mcp' }, missing: ['INPUT_TOKEN'] },
    ])
  })

  test('gives its package when asked', () => {
    const [server] = read(file, { WEATHER_KEY: 'hunter2', INPUT_CITY: 'Oslo' }, true)
    expect(server.command.words).toEqual(['npx', '-y', '@acme/weather@1.2.0', 'start', '--city', 'Oslo'])
    expect(server.command.env).toEqual({ WEATHER_KEY: 'hunter2', UNITS: 'metric' })
    expect(server.notes).toEqual(['optional, and not set: DEBUG, INPUT_PORT'])
  })

  const packaged = (fields) =>
    read({ name: 'a/b', packages: [{ identifier: 'weather', version: '1.2', ...fields }] })[0]

  test.each([
    [{ registryType: 'pypi' }, 'uvx weather@1.2'],
    [{ registryType: 'nuget' }, 'dnx weather@1.2 --yes --'],
    [{ registryType: 'oci', environmentVariables: [key] }, 'docker run -i --rm -e WEATHER_KEY weather:1.2'],
    [
      { registryType: 'oci', identifier: 'images.example.com/weather:2' },
      'docker run -i --rm images.example.com/weather:2',
    ],
  ])('runs %j', (fields, line) => {
    expect(packaged(fields).command.words.join(' ')).toBe(line)
  })

  test.each([
    [{ registryType: 'mcpb' }, 'run it yourself'],
    [{ registryType: 'npm', transport: { type: 'streamable-http' } }, 'run it yourself'],
    [{ registryType: 'npm', registryBaseUrl: 'https://packages.example.com' }, 'not in the registry'],
  ])('leaves out %j', (fields, problem) => {
    expect(packaged(fields).problem).toContain(problem)
  })
})
