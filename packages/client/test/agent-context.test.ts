import { once } from 'node:events'
import { createServer } from 'node:http'
import { agentContextHeaders, signAgentContext, signingFetch } from '@toolplane/client/agent-context'
import { expect, onTestFinished, test, vi } from 'vitest'

const signer = { secret: 'test-secret', agentId: 'agent-a' }
const context = 'x-caipe-agent-context'
const signature = 'x-caipe-agent-context-signature'
const payloadOf = (headers) => JSON.parse(Buffer.from(headers[context], 'base64url').toString())

async function recordingServer(redirectTo?: string) {
  const seen = []
  const server = createServer((request, response) => {
    seen.push(request.headers)
    response.writeHead(redirectTo ? 307 : 200, redirectTo ? { location: redirectTo } : {}).end()
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => server.close().closeAllConnections())
  return { url: `http://127.0.0.1:${server.address().port}/`, seen }
}

test("an agent's context is byte for byte what CAIPE signs", () => {
  expect(signAgentContext(signer, new Date(1_750_000_000_000))).toEqual({
    [context]: 'eyJhZ2VudF9pZCI6ImFnZW50LWEiLCJleHAiOjE3NTAwMDAzMDAsImlhdCI6MTc1MDAwMDAwMH0',
    [signature]: '0b134b9b258c4fb4d11c4e911b2f7148061c43951c856d330dbf9714be4baed8',
  })
})

test('so is a local context', () => {
  const payload = {
    agent_id: 'mcp-local-agent-0123456789abcdef',
    iat: 1750000000,
    exp: 1750028800,
    kind: 'local',
  }
  expect(agentContextHeaders(' test-secret\n', payload)[signature]).toBe(
    '9731792e3da5c98ade6dff2edc6cdcbaa22d14ebde297d69e27147322e668452',
  )
})

test('an empty secret signs nothing', () => {
  expect(() => signAgentContext({ ...signer, secret: ' ' })).toThrow('secret is empty')
})

test('each request is signed afresh, and keeps its own headers', async () => {
  const gateway = await recordingServer()
  const send = signingFetch({ ...signer, sub: 'alice', gateway: gateway.url })
  vi.useFakeTimers({ toFake: ['Date'], now: 1_000_000 })
  onTestFinished(() => vi.useRealTimers())
  await send(gateway.url, { headers: { authorization: 'Bearer a' } })
  vi.setSystemTime(2_000_000)
  await send(new Request(gateway.url, { headers: { authorization: 'Bearer b', [context]: 'stale' } }))
  expect(gateway.seen.map((headers) => [headers.authorization, payloadOf(headers)])).toEqual([
    ['Bearer a', { agent_id: 'agent-a', iat: 1000, exp: 1300, sub: 'alice' }],
    ['Bearer b', { agent_id: 'agent-a', iat: 2000, exp: 2300, sub: 'alice' }],
  ])
})

test('another origin never gets the headers, directly or by a redirect', async () => {
  const other = await recordingServer()
  const gateway = await recordingServer(other.url)
  const send = signingFetch({ ...signer, gateway: gateway.url })
  expect((await send(gateway.url, { redirect: 'follow' })).status).toBe(307)
  await send(other.url, { headers: signAgentContext(signer) })
  expect(other.seen.map((headers) => [headers[context], headers[signature]])).toEqual([
    [undefined, undefined],
  ])
})
