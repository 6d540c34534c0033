import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { expect, onTestFinished } from 'vitest'
import { isAgentgateway14 } from '../../../test/support/proxy.ts'
import { freePort } from '../../../test/support/servers.ts'
import { agentgatewayBin, readSharedJson, sharedTest } from '../../../test/support/shared.ts'
import { jwtAuth, tableOf } from '../../proxy-config/test/tables.ts'
import { keepOnly, startRig } from './rig.ts'

const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { prompts: {}, resources: {}, tools: {} },
    serverInfo: { name: 'docs', version: '1' },
  }),
  'tools/list': () => ({
    tools: ['get_doc', 'list_docs', 'get_secret', 'delete_doc'].map((name) => ({
      name,
      inputSchema: { type: 'object' },
    })),
  }),
  'tools/call': ({ name }) => ({ content: [{ type: 'text', text: `docs:${name}` }] }),
  'prompts/list': () => ({ prompts: [{ name: 'greet' }] }),
  'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'hi' }] }),
  ping: () => ({}),
}

const claims = {
  'expired token': { exp: 1 },
  'wrong audience': { aud: 'account' },
  'wrong issuer': { iss: 'https://other.example.com' },
}

const deny = ({ status, headers, body }) => ({
  onCheck: () => ({ code: 7, denied: { status, headers, body } }),
})

const scripts = {
  'tools/list trimmed by the hook': () => ({ onList: keepOnly('get_doc') }),
  'tools/list, hook fails': () => ({ onList: () => Promise.reject(new Error('down')) }),
  'bridge refuses a filtered tool': deny,
  'bridge refuses with a body': deny,
  'bridge refuses, no body': () => ({ onCheck: () => ({ code: 7 }) }),
  'bridge answers an empty message': () => ({ onCheck: () => Buffer.alloc(0) }),
  'bridge too slow': () => ({ onCheck: () => new Promise(() => {}) }),
}

// Builds after 1.4 refuse it with another status. A bridge refuses it before any proxy reads it.
const statusAfter14 = { batch: 400 }

// The end of these two messages is the wording of a Rust library.
const withoutCause = (body) =>
  body.replace(/(http request failed: )[^"]*|(request body: )(EOF|not JSON).*/, '$1$2')

const recordedHeaders = /^(content-type|accept|authorization|cache-control|mcp-.*|x-caipe-.*)$/

const comparable = (headers) =>
  Object.fromEntries(
    Object.entries(headers)
      .filter(([name]) => recordedHeaders.test(name))
      .map(([name, value]) => [
        name,
        { 'mcp-session-id': '<session>', authorization: 'Bearer <token>' }[name] ?? value,
      ]),
  )

/** agentgateway gives every message an empty `_meta`. */
function comparableRequest({ body, headers, ...rest }) {
  const { params: { _meta, ...params } = {}, ...message } = JSON.parse(body || '{}')
  return { ...rest, headers: comparable(headers), message, params }
}

sharedTest('answers every recorded exchange as agentgateway did', async () => {
  const seen = []
  const upstream = await serveHttp(async (request, response) => {
    const body = await text(request)
    seen.push({ method: request.method, path: request.url, headers: request.headers, body })
    if (request.method === 'GET')
      return response.writeHead(200, { 'content-type': 'text/event-stream' }).flushHeaders()
    const { id, method, params } = JSON.parse(body || '{}')
    if (id === undefined) return response.writeHead(202).end()
    response.writeHead(200, { 'content-type': 'application/json', 'mcp-session-id': 'theirs' })
    response.end(JSON.stringify({ jsonrpc: '2.0', id, result: results[method](params) }))
  })
  onTestFinished(upstream.stop)
  const rig = await startRig()
  onTestFinished(rig.stop)
  const [url, unused] = [`${upstream.url}/mcp`, `127.0.0.1:${await freePort()}`]
  const routes = [
    { name: 'nobridge', url },
    { name: 'docs', url, forwardBearer: true },
    { name: 'private', url },
    { name: 'down', url: `http://${unused}/mcp` },
  ]
  await rig.serve(tableOf(jwtAuth(rig.issuer.url), routes), (config) => {
    config.binds[0].listeners[0].routes[0].policies.extAuthz.host = unused
  })

  const exchanges = readSharedJson('recordings/http.json')
  expect(exchanges).toHaveLength(40)
  let session = ''
  for (const { name, request, response: recorded, bridgeCalled, upstreamSaw } of exchanges) {
    seen.length = 0
    rig.bridge.reset()
    Object.assign(rig.bridge, scripts[name]?.(recorded))
    const headers = { ...request.headers }
    if (headers.authorization)
      headers.authorization = `Bearer ${await rig.issuer.token('alice', { claims: claims[name] })}`
    if (headers['mcp-session-id']) headers['mcp-session-id'] = name === 'unknown session' ? 'nope' : session
    const body = request.body?.replace(/^<(\d+) bytes>$/, (_, bytes) => ' '.repeat(bytes))

    const response = await fetch(rig.origin + request.path, { method: request.method, headers, body })
    if (agentgatewayBin && !isAgentgateway14() && name in statusAfter14) {
      await response.text()
      expect.soft(response.status, name).toBe(statusAfter14[name])
      continue
    }
    // The recorded bridge sealed no session.
    session = response.headers.get('mcp-session-id')?.split('.')[0] ?? session
    expect
      .soft(
        {
          status: response.status,
          headers: comparable(Object.fromEntries(response.headers)),
          body:
            request.method === 'GET'
              ? ((await response.body.cancel()) ?? '')
              : withoutCause(await response.text()),
          bridgeCalled: rig.bridge.checks.length > 0,
          upstreamSaw: seen.map(comparableRequest),
        },
        name,
      )
      .toEqual({
        ...recorded,
        // A route of the config now gives this answer, with no content type.
        ...(agentgatewayBin && recorded.body === 'route not found' && { headers: {} }),
        // The recorded config left the proxy's 202 as it was.
        ...(name === 'DELETE session' && { status: 204 }),
        body: withoutCause(recorded.body),
        bridgeCalled,
        upstreamSaw: upstreamSaw.map(comparableRequest),
      })
  }
})
