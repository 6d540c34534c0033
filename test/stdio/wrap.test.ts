import { spawn, spawnSync } from 'node:child_process'
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { request } from 'node:http'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { findProgram } from '@toolplane/dev-env/install/find-program'
import { newerNodeProgram } from '@toolplane/dev-env/programs/node'
import { expect, onTestFinished, test } from 'vitest'
import { builtCommand } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { connectMcp, initialize, postMcp, toolCall } from '../support/mcp-client.ts'
import { childrenOf, stillRunning } from '../support/processes.ts'
import { runCommand, startCommand } from '../support/run-command.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { elicit, textOf, unruly, untilEnded } from '../support/unruly.ts'

const token = 'a-token-of-some-length'
const urlIn = (line: string) => /http:\S+/.exec(line)[0]

async function wrap(flags = [], env = {}) {
  const running = await startCommand(['wrap', '--port', '0', ...flags, '--', ...unruly], /serving/, env)
  onTestFinished(() => running.stop('SIGKILL'))
  const url = urlIn(running.readyLine)
  return { ...running, url, health: async () => (await fetch(new URL('/healthz', url))).status }
}

async function connect(url, credentials?) {
  const client = await connectMcp(url, credentials)
  onTestFinished(() => client.close())
  return client
}

test('by default it is on loopback, and refuses web pages and other names', async () => {
  const { url, lines } = await wrap(['--allow-origin', 'https://app.example.com'])
  expect([new URL(url).hostname, lines]).toEqual(['127.0.0.1', expect.arrayContaining(['unruly is up'])])
  const from = async (origin) => (await postMcp(url, initialize, { headers: { origin } })).status
  expect(await Promise.all(['https://app.example.com', 'http://localhost:3000', 'null'].map(from))).toEqual([
    200, 403, 403,
  ])
  const [rebound] = await once(request(url, { headers: { host: 'rebound.example.com' } }).end(), 'response')
  expect(rebound.statusCode).toBe(403)
})

test('with a token it answers no one else, and keeps the token from the command', async () => {
  const { url, health } = await wrap([], { TOOLPLANE_WRAP_TOKEN: `${token}\n`, OWN: 'kept' })
  for (const wrong of [undefined, `${token}x`])
    expect((await postMcp(url, initialize, { token: wrong })).status).toBe(401)
  const client = await connect(url, { token })
  expect(await textOf(client, 'env', { name: 'TOOLPLANE_WRAP_TOKEN' })).toBe('undefined')
  expect([await textOf(client, 'env', { name: 'OWN' }), await health()]).toEqual(['kept', 200])
})

test.each([
  [['--host', '0.0.0.0'], {}, 'could call every tool'],
  [['--host', ''], {}, 'could call every tool'],
  [['--host', '127.example.invalid'], {}, 'could call every tool'],
  [[], { TOOLPLANE_WRAP_TOKEN: '' }, '16 or more'],
  [['--no-auth'], { TOOLPLANE_WRAP_TOKEN: token }, 'not both'],
])('%j with %j is refused before anything runs', async (flags, env, message) => {
  const mark = join(await temporaryDirectory(), 'ran')
  const { code, stderr } = await runCommand(['wrap', '--port', '0', ...flags, '--', 'touch', mark], { env })
  expect([code, stderr]).toEqual([1, expect.stringContaining(message)])
  await expect(readFile(mark)).rejects.toThrow('ENOENT')
})

test.each([[[]], [['--per-session']]])(
  'with %j, a command that does not start ends it with 1',
  async (flags) => {
    const { code, stderr } = await runCommand(['wrap', '--port', '0', ...flags, '--', 'no-such-program'])
    expect([code, stderr]).toEqual([1, expect.stringMatching(/not found.*ended with 127/s)])
  },
)

test('at SIGTERM it takes no new call, lets one finish, and ends with 0', async () => {
  const { url, stop, health } = await wrap(['--per-session'])
  const client = await connectMcp(url, {}, { capabilities: { elicitation: {} } })
  onTestFinished(() => client.close())
  const pid = await textOf(client, 'pid')
  let reply
  client.setRequestHandler('elicitation/create', () => new Promise((resolve) => (reply = resolve)))
  const call = textOf(client, 'ask', elicit('go on?'))
  await eventually(() => !!reply)
  const code = stop()
  await eventually(async () => (await postMcp(url, toolCall('pid'))).text.includes('is stopping'))
  expect(await health()).toBe(503)
  reply({ action: 'decline' })
  expect([await call, await code, stillRunning([Number(pid)])]).toEqual(['{"action":"decline"}', 0, []])
})

test('a call that outlasts the drain gets an error', async () => {
  const { url, stop } = await wrap(['--drain-timeout', '0.1s'])
  const call = postMcp(url, toolCall('wait'))
  await eventually(async () => (await postMcp(url, toolCall('waiting'))).text.includes('"1"'))
  expect([await stop(), (await call).message.error.message]).toEqual([
    0,
    expect.stringContaining('was stopped'),
  ])
})

test('its processes do not outlive a SIGKILL', async () => {
  const { url, stop } = await wrap()
  const client = await connect(url)
  const pids = [await textOf(client, 'pid'), await textOf(client, 'helper')]
  await stop('SIGKILL')
  await untilEnded(...pids)
})

const inNamespace = ['--pid', '--kill-child']

// It takes root on Linux.
test.skipIf(spawnSync('unshare', [...inNamespace, 'true']).status !== 0)(
  "as a container's first process it collects orphans, and passes on SIGTERM",
  async () => {
    const words = [await findProgram(newerNodeProgram), builtCommand, 'wrap', '--port', '0', '--per-session']
    const container = spawn('unshare', [...inNamespace, ...words, '--', ...unruly])
    onTestFinished(() => void container.kill('SIGKILL'))
    const lines = []
    createInterface({ input: container.stderr }).on('line', (line) => lines.push(line))
    const client = await connect(await eventually(() => urlIn(lines.join('\n'))))
    await textOf(client, 'helper')
    await client.transport.terminateSession()
    const [first] = childrenOf(container.pid)
    // Zombies count here. Only wrap itself should be left.
    const childrenLeft = (parent) =>
      spawnSync('ps', ['-o', 'pid=', '--ppid', parent]).stdout.toString().match(/\d+/g)
    await eventually(() => expect(childrenLeft(String(first)).map(childrenLeft)).toEqual([null]))
    process.kill(first, 'SIGTERM')
    expect([(await once(container, 'close'))[0], lines.at(-1)]).toEqual([0, 'wrap: draining'])
  },
)
