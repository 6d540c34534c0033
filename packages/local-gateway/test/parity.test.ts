import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { startLocalGateway } from '@toolplane/local-gateway'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { testLog } from '../../../test/support/log.ts'
import { openRawSession, postMcp } from '../../../test/support/mcp-client.ts'
import { isAgentgateway14, startProxy } from '../../../test/support/proxy.ts'
import { agentgatewayBin } from '../../../test/support/shared.ts'
import { tableOf } from '../../proxy-config/test/tables.ts'
import { greeting, type ParityCase, parityCases } from './parity-cases.ts'
import { startRig } from './rig.ts'

const transports = ['json', 'stream', 'sse']

/** Writes its answers by hand, since an SDK would mend or refuse most of them. Its paths are the transports. */
async function startRawUpstream() {
  const script: { current?: ParityCase } = {}
  const streaming = { 'content-type': 'text/event-stream' }
  let stream
  const server = await serveHttp(async (request, response) => {
    if (request.method === 'GET') {
      stream = response.writeHead(200, streaming)
      return stream.write(`event: endpoint\ndata: ${script.current?.endpoint ?? '/v1/messages'}\n\n`)
    }
    if (!request.url.startsWith('/v1/')) return response.writeHead(404).end()
    const message = JSON.parse(await text(request))
    const { id, method } = message
    if (id === undefined || !method) return response.writeHead(202).end()
    const { respond, result = greeting } = script.current ?? {}
    if (respond) return respond(response)
    const value = typeof result === 'function' ? result(message) : result
    const json = `{"jsonrpc":"2.0","id":${id},"result":${typeof value === 'string' ? value : JSON.stringify(value)}}`
    if (request.url === '/v1/json')
      return response.writeHead(200, { 'content-type': 'application/json' }).end(json)
    if (request.url === '/v1/stream') return response.writeHead(200, streaming).end(`data: ${json}\n\n`)
    response.writeHead(202).end()
    stream.write(`data: ${json}\n\n`)
  })
  return Object.assign(script, server)
}

const proxies = [
  { name: 'the local gateway', start: (configFile) => startLocalGateway({ configFile, log: testLog }) },
  { name: 'the real agentgateway', start: startProxy, real: true },
]

for (const { name, start, real } of proxies) {
  describe.skipIf(real && !agentgatewayBin)(name, () => {
    let rig: Awaited<ReturnType<typeof startRig>>
    let upstream: Awaited<ReturnType<typeof startRawUpstream>>

    beforeAll(async () => {
      rig = await startRig(start)
      upstream = await startRawUpstream()
      const routes = transports.map((name) => ({
        name,
        url: `${upstream.url}/v1/${name}`,
        transport: name === 'sse' ? 'sse' : 'http',
      }))
      await rig.serve(tableOf({ mode: 'none' }, routes))
    })
    afterAll(() => Promise.all([rig.stop(), upstream.stop()]))

    async function send(url: string, given: ParityCase) {
      const { method, params } = given.request
      const version = params?._meta?.['io.modelcontextprotocol/protocolVersion']
      upstream.current = undefined
      const session = method === 'initialize' || version ? undefined : await openRawSession(url)
      upstream.current = given
      const headers = version && {
        'mcp-protocol-version': version,
        'mcp-method': method,
        ...(params.name && { 'mcp-name': params.name }),
      }
      return session?.post(given.request) ?? postMcp(url, given.request, { headers })
    }

    const runs = parityCases.flatMap((given) =>
      (given.over ?? transports).map((over) => [given.name, over, given]),
    )
    test.each(runs)('%s, over %s', async (_, over, given) => {
      const { status, message, headers } = await send(rig.url(over), given)
      expect({
        status,
        code: message?.error?.code,
        result: message?.result,
        proxyStatus: headers.get('proxy-status') ?? undefined,
      }).toEqual((real && isAgentgateway14() && given.in14) || given.gives)
    })
  })
}
