import { Client, credentials } from '@grpc/grpc-js'
import { authorizationService, callUnary } from '@toolplane/gateway-protocol'
import { expect, onTestFinished, test } from 'vitest'
import { testLog } from '../../../test/support/log.ts'
import { startTcpProxy } from '../../../test/support/tcp-proxy.ts'
import { serveGrpc } from '../src/grpc-server.ts'

test('a call that is on its way when the bridge stops is answered', async () => {
  const hooks = { check: async () => ({ code: 0 }), unready: () => undefined, release: async () => {} }
  const bridge = await serveGrpc({ host: '127.0.0.1', port: 0 }, testLog, hooks)
  const link = await startTcpProxy(bridge.address)
  // Like agentgateway, it repeats nothing.
  const client = new Client(link.url, credentials.createInsecure(), { 'grpc.enable_retries': 0 })
  onTestFinished(() => link.stop())
  onTestFinished(() => client.close())
  const request = {
    id: '1',
    method: 'GET',
    path: '/',
    headers: {},
    size: 0,
    body: Buffer.alloc(0),
    context: {},
    metadata: {},
  }
  const check = () => callUnary(client, authorizationService.check, request, 30_000)
  await check()

  link.blackhole()
  const late = check()
  await link.nextChunk()
  const stopped = bridge.stop()
  link.restore()
  expect(await late).toMatchObject({ code: 0 })
  await stopped
})
