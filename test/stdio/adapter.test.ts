import { once } from 'node:events'
import { rm, writeFile } from 'node:fs/promises'
import { request } from 'node:http'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { limits } from '@toolplane/model'
import { listen } from '@toolplane/stdio/listener'
import { startProcessPerSession } from '@toolplane/stdio/process-per-session'
import { startSharedProcess } from '@toolplane/stdio/shared-process'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { connectMcp, initialize, openRawSession, postMcp, rpc, toolCall } from '../support/mcp-client.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { elicit, textOf, unruly, untilEnded } from '../support/unruly.ts'

async function serve(start, { env = {}, ...given } = {}) {
  const reports = []
  const command = { words: unruly, cwd: '.', env: { PATH: process.env.PATH, ...env } }
  const options = { command, report: (line) => reports.push(line), maxSessions: 8, idleMs: 600_000, ...given }
  const listener = await listen({ host: '127.0.0.1', port: 0, origins: [] }, () => start(options))
  onTestFinished(() => listener.stop())
  await listener.started
  const url = `http://127.0.0.1:${listener.port}/mcp`
  async function connect(capabilities = {}) {
    const client = await connectMcp(url, {}, { capabilities })
    onTestFinished(() => client.close())
    return client
  }
  return { url, reports, connect, health: async () => (await fetch(new URL('/healthz', url))).status }
}

const untilWaiting = (client, count) =>
  eventually(async () => (await textOf(client, 'waiting')) === `${count}`)

describe.each([
  ['a shared process', startSharedProcess],
  ['a process for each session', startProcessPerSession],
])('%s', (_, start) => {
  test('a large result arrives, and one over the limit fails alone', async () => {
    const client = await (await serve(start)).connect()
    const other = textOf(client, 'wait')
    expect((await textOf(client, 'large', { bytes: 11e6 })).length).toBe(11e6)
    await expect(textOf(client, 'large', { bytes: limits.mcpResultBytes })).rejects.toThrow('over the limit')
    await textOf(client, 'release')
    expect(await other).toBe('released')
  })

  test('junk is reported, and a broken answer fails only its call', async () => {
    const { connect, reports } = await serve(start)
    const client = await connect()
    const pid = await textOf(client, 'pid')
    expect(await textOf(client, 'junk')).toBe('after junk')
    await textOf(client, 'complain', { bytes: 5e6 })
    await expect(textOf(client, 'nan')).rejects.toThrow('not JSON-RPC')
    expect(await textOf(client, 'pid')).toBe(pid)
    expect(reports[0]).toContain('not MCP: Listening...')
  })

  test('a flood is not kept for a client that does not read, and its answer still comes', async () => {
    const { url } = await serve(start)
    const { id, post } = await openRawSession(url)
    const headers = {
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
      ...(id && { 'mcp-session-id': id }),
    }
    const flood = rpc(
      'tools/call',
      { name: 'flood', arguments: { count: 2000 }, _meta: { progressToken: 1 } },
      2,
    )
    const [unread] = await once(
      request(url, { method: 'POST', headers }).end(JSON.stringify(flood)),
      'response',
    )
    await eventually(async () => (await post(toolCall('env', { name: 'FLOODED' }))).text.includes('yes'))
    const received = await text(unread)
    expect(received.slice(-200)).toContain('"result"')
    expect(received.length).toBeLessThan((2000 * 50_000) / 4)
  })

  test("a caller who leaves cancels the call, and the server's ping is answered", async () => {
    const { connect, url } = await serve(start)
    const client = await connect()
    const leave = new AbortController()
    const { sessionId } = client.transport
    await fetch(url, {
      method: 'POST',
      signal: leave.signal,
      headers: {
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
        ...(sessionId && { 'mcp-session-id': sessionId }),
      },
      body: JSON.stringify(rpc('tools/call', { name: 'wait' }, 'left')),
    })
    await untilWaiting(client, 1)
    leave.abort()
    await untilWaiting(client, 0)
    expect(await textOf(client, 'ask', { method: 'ping' })).toBe('{}')
  })

  test("a cancellation reaches the server, and ends no other caller's request with that id", async () => {
    const { url } = await serve(start)
    const sessions = [await openRawSession(url), await openRawSession(url)]
    const [cancelled, kept] = sessions.map(({ post }) => post(rpc('tools/call', { name: 'wait' }, 7)))
    const waiting = async ({ post }) => (await post(toolCall('waiting'))).message.result.content[0].text
    const isShared = start === startSharedProcess
    for (const session of sessions)
      await eventually(async () => (await waiting(session)) === (isShared ? '2' : '1'))
    await sessions[0].post({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId: 7 } })
    expect((await cancelled).message).toBeUndefined()
    await eventually(async () => (await waiting(sessions[0])) === (isShared ? '1' : '0'))
    await sessions[1].post(toolCall('release'))
    expect((await kept).text).toContain('released')
  })

  test('progress reaches only its own caller, though two chose one token', async () => {
    const { connect } = await serve(start)
    const clients = [await connect(), await connect()]
    const heard = [[], []]
    const calls = clients.map((client, index) =>
      textOf(
        client,
        'wait',
        { note: `for ${index}` },
        { onprogress: ({ message }) => heard[index].push(message) },
      ),
    )
    for (const client of clients) await untilWaiting(client, start === startSharedProcess ? 2 : 1)
    for (const client of clients) await textOf(client, 'report')
    await eventually(() => heard.flat().length >= 2)
    for (const client of clients) await textOf(client, 'release')
    await Promise.all(calls)
    expect(heard).toEqual([['for 0'], ['for 1']])
  })

  test('a request that cannot be read is refused', async () => {
    const { url } = await serve(start)
    const statuses = []
    for (const body of ['{', '[]', 'null', { id: 1 }, ' '.repeat(limits.mcpBodyBytes + 1)])
      statuses.push((await postMcp(url, body)).status)
    expect(statuses).toEqual([400, 400, 400, 400, 413])
  })
})

describe('a shared process', () => {
  test.each(['crash', 'close_output'])(
    'after %s its calls fail, and the next finds a new one',
    async (tool) => {
      const client = await (await serve(startSharedProcess)).connect()
      const [pid, helper] = [await textOf(client, 'pid'), await textOf(client, 'helper')]
      await expect(textOf(client, tool)).rejects.toThrow('ended before it answered')
      expect(await textOf(client, 'pid')).not.toBe(pid)
      await untilEnded(pid, helper)
    },
  )

  test('is unhealthy while it cannot start again, and comes back', async () => {
    const FAIL_WHILE = join(await temporaryDirectory(), 'broken')
    const { connect, health, url, reports } = await serve(startSharedProcess, { env: { FAIL_WHILE } })
    const client = await connect()
    await writeFile(FAIL_WHILE, '')
    await textOf(client, 'crash').catch(() => {})
    expect([(await postMcp(url, toolCall('pid'))).status, await health()]).toEqual([503, 503])
    expect(reports.at(-1)).toContain('ended with 7')
    await rm(FAIL_WHILE)
    await eventually(async () => (await health()) === 200)
    await textOf(client, 'pid')
  })

  test('that hangs is replaced, once its caller has left or others have waited long', async () => {
    const { connect, url } = await serve(startSharedProcess, { hangMs: 300 })
    const client = await connect()
    // On a busy machine a sound process may miss so short a timeout too.
    const pid = () => eventually(() => textOf(client, 'pid'))
    const first = await pid()
    process.kill(Number(first), 'SIGSTOP')
    await untilEnded(first)
    const second = await pid()
    const calls = await Promise.all([1, 2].map(() => postMcp(url, toolCall('block'))))
    for (const { message } of calls) expect(message.error.message).toContain('stopped answering')
    expect(await pid()).not.toBe(second)
  })

  test("is not asked for others' tasks, and its own requests are refused at once", async () => {
    const { connect, url } = await serve(startSharedProcess)
    expect(await textOf(await connect({ elicitation: {} }), 'ask', elicit('who?'))).toBe('-32601')
    expect((await postMcp(url, rpc('tasks/list'))).message.error.code).toBe(-32601)
  })
})

describe('a process for each session', () => {
  test("the server's requests and notifications reach its own client only", async () => {
    const { connect } = await serve(startProcessPerSession)
    const heard = []
    const [ann, ben] = await Promise.all(
      ['ann', 'ben'].map(async (name) => {
        const client = await connect({ elicitation: {} })
        client.setRequestHandler('elicitation/create', ({ params }) => {
          heard.push(`${name}: ${params.message}`)
          return { action: 'accept', content: { name } }
        })
        client.setNotificationHandler('notifications/tools/list_changed', () =>
          heard.push(`${name}: changed`),
        )
        return client
      }),
    )
    await textOf(ann, 'announce')
    const answers = await Promise.all([textOf(ann, 'ask', elicit('a')), textOf(ben, 'ask', elicit('b'))])
    expect(answers.map((answer) => JSON.parse(answer).content.name)).toEqual(['ann', 'ben'])
    await eventually(() => expect(heard.toSorted()).toEqual(['ann: a', 'ann: changed', 'ben: b']))
  })

  test('a request made while no stream is open waits for one', async () => {
    const { url, reports } = await serve(startProcessPerSession)
    const opened = await postMcp(url, {
      ...initialize,
      params: { ...initialize.params, capabilities: { roots: {} } },
    })
    const headers = { 'mcp-session-id': opened.headers.get('mcp-session-id') }
    await postMcp(url, { jsonrpc: '2.0', method: 'notifications/initialized' }, { headers })
    await eventually(() => reports.length > 0)
    await eventually(async () =>
      (await postMcp(url, toolCall('pid'), { headers })).text.includes('roots/list'),
    )
    await postMcp(url, { jsonrpc: '2.0', id: 'asked-0', result: { roots: [] } }, { headers })
    expect((await postMcp(url, toolCall('roots'), { headers })).message.result.content[0].text).toBe(
      '{"roots":[]}',
    )
  })

  test('sessions are bounded, and DELETE or a crash ends one and frees its place', async () => {
    const { connect, url } = await serve(startProcessPerSession, { maxSessions: 2 })
    expect((await postMcp(url, { ...initialize, params: {} })).status).toBe(400)
    const [first, second] = [await connect(), await connect()]
    const pids = [await textOf(first, 'pid'), await textOf(first, 'helper')]
    expect(await postMcp(url, initialize)).toMatchObject({
      status: 503,
      text: expect.stringContaining('2 sessions'),
    })
    await first.transport.terminateSession()
    await untilEnded(...pids)

    const { post } = await eventually(() => openRawSession(url))
    expect((await post(toolCall('crash'))).message.error.message).toContain('ended before it answered')
    await eventually(async () => (await post(toolCall('pid'))).status === 404)
    await textOf(second, 'pid')
    await eventually(() => openRawSession(url))
  })

  test('an idle session ends, and one with an open stream does not', async () => {
    const { connect, url } = await serve(startProcessPerSession, { idleMs: 200 })
    // Time then passes only while this test waits for a condition.
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    onTestFinished(() => void vi.useRealTimers())
    const listening = await connect()
    const { post } = await openRawSession(url)
    await untilEnded((await post(toolCall('pid'))).message.result.content[0].text)
    expect((await post(toolCall('pid'))).status).toBe(404)
    await textOf(listening, 'pid')
  })
})
