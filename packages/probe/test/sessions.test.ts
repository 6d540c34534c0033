import { setTimeout as sleep } from 'node:timers/promises'
import { limits } from '@toolplane/model'
import { expect, onTestFinished, test, vi } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { answerWith, definition } from '../../../test/support/scripted-upstream.ts'
import { startUpstream } from '../../../test/support/upstream.ts'
import { kept, probeAt } from './rig.ts'

const stream = { 'content-type': 'text/event-stream' }
const methods = ({ requests }) => requests.map(({ method, message }) => message?.method ?? method)

test('an older server is never sent server/discover, nor asked for a stream', async () => {
  const upstream = await kept(startUpstream({ tools: ['a'] }))
  expect((await probeAt(upstream.url)).names).toEqual(['a'])
  expect(methods(upstream)).toEqual(['initialize', 'notifications/initialized', 'tools/list', 'DELETE'])
})

test.for([400, 404, 500])('nor is it after a passing %i', async (status) => {
  const upstream = await kept(startUpstream({ intercept: (_, response) => response.writeHead(status).end() }))
  expect((await probeAt(upstream.url)).message).toBe(`the upstream answered ${status}`)
  expect(methods(upstream)).not.toContain('server/discover')
})

test('a server that speaks only MCP 2026-07-28 is listed', async () => {
  const { createMcpHandler, McpServer } = await import('@modelcontextprotocol/server')
  function create() {
    const server = new McpServer({ name: 'modern', version: '1' })
    server.registerTool('a', {}, () => ({ content: [] }))
    return server
  }
  const handler = createMcpHandler(create, { legacy: 'reject' })
  const upstream = await kept(
    startUpstream({
      async intercept({ method, headers, message }, response) {
        const body = JSON.stringify(message)
        const answer = await handler.fetch(new Request('http://upstream/mcp', { method, headers, body }))
        return response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text())
      },
    }),
  )
  expect(await probeAt(upstream.url)).toMatchObject({
    reason: 'Listed',
    message: 'the upstream lists 1 tool',
    names: ['a'],
  })
  expect(methods(upstream)).toEqual(['initialize', 'server/discover', 'tools/list'])
})

const endings = {
  'an error': ({ response }) => response.writeHead(500).end(),
  'a refusal': ({ response }) => response.writeHead(401).end(),
  'a broken connection': ({ response }) => response.destroy(),
  'a list that is too large': ({ response }) =>
    response.writeHead(200, stream).write(`data: ${'x'.repeat(limits.probeBytes)}`),
  'too many pages': ({ response, message }) =>
    answerWith(response, message, { tools: [definition(`t${message.id}`)], nextCursor: `${message.id}` }),
  'a stop': ({ stopping }) => stopping.abort(),
  'a timeout': () => vi.advanceTimersByTime(limits.probeSeconds * 1000),
}

const cases = Object.keys(endings).flatMap((ending) => [
  ['http', ending],
  ...(ending === 'too many pages' || ending.includes('large') ? [] : [['sse', ending]]),
])

test.for(cases)('a probe over %s that ends in %s leaves nothing open', async ([transport, ending]) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  const stopping = new AbortController()
  const open = new Set()
  const upstream = await kept(
    startUpstream({
      intercept({ message }, response) {
        open.add(response.once('close', () => open.delete(response)))
        if (message?.method !== 'tools/list') return false
        endings[ending]({ response, message, stopping })
        return true
      },
    }),
  )
  const url = transport === 'sse' ? upstream.sseUrl : upstream.url
  expect((await probeAt(url, { transport, stop: stopping.signal })).names).toBeUndefined()
  vi.useRealTimers()
  const sessionsOf = (requests) => requests.flatMap(({ headers }) => headers['mcp-session-id'] ?? [])
  const ended = sessionsOf(upstream.requests.filter(({ method }) => method === 'DELETE'))
  expect(ended).toEqual([...new Set(sessionsOf(upstream.requests))])
  expect(ended).toHaveLength(transport === 'sse' ? 0 : 1)
  if (transport === 'http')
    expect(methods(upstream).slice(-3)).toEqual(['notifications/cancelled', 'ping', 'DELETE'])
  await eventually(() => open.size === 0)
})

test('a session that opens as the probe stops is ended too', async () => {
  const stopping = new AbortController()
  const intercept = () => sleep(0, stopping.abort())
  const upstream = await kept(startUpstream({ intercept }))
  await probeAt(upstream.url, { stop: stopping.signal })
  expect(methods(upstream)).toEqual(['initialize', 'DELETE'])
})

test('a session is not ended while the server may still be handling a notification', async () => {
  const result = {
    protocolVersion: '2025-06-18',
    capabilities: {},
    serverInfo: { name: 'bare', version: '1' },
  }
  const upstream = await kept(
    startUpstream({
      intercept: ({ message }, response) =>
        message?.method === 'initialize'
          ? answerWith(response.setHeader('mcp-session-id', 'one'), message, result)
          : response.writeHead(202).end(),
    }),
  )
  expect((await probeAt(upstream.url)).names).toEqual([])
  expect(methods(upstream)).toEqual(['initialize', 'notifications/initialized', 'ping', 'DELETE'])
})

test('a session that came with a refusal is ended', async () => {
  const intercept = (_, response) => response.writeHead(500, { 'mcp-session-id': 'one' }).end()
  const upstream = await kept(startUpstream({ intercept }))
  await probeAt(upstream.url)
  expect(upstream.requests.at(-1)).toMatchObject({ method: 'DELETE', headers: { 'mcp-session-id': 'one' } })
})
