import { serveHttp } from '@toolplane/dev-env/serve-http'
import { limits } from '@toolplane/model'
import { redirectNotice } from '@toolplane/proxy-config'
import { expect, onTestFinished, test } from 'vitest'
import { eventually } from '../../../test/support/eventually.ts'
import { postMcp, rpc } from '../../../test/support/mcp-client.ts'
import { freePort } from '../../../test/support/servers.ts'
import { startRelay } from '../src/relay.ts'

/** A relay before a stand-in for the proxy. Gives the way to post to it. */
async function relayTo(handle) {
  const proxyPort = await freePort()
  const proxy = await serveHttp(handle, proxyPort)
  onTestFinished(proxy.stop)
  const bridgeAddress = `127.0.0.1:${await freePort()}`
  const relay = await startRelay({ proxyPort, bridgeAddress, bridgeTimeoutSeconds: 1, token: 'token' })
  onTestFinished(relay.stop)
  return () => postMcp(`http://${relay.site.address}/mcp/docs`, rpc('ping'))
}

test.each([200, 500])('requests that get %i share one connection to the proxy', async (status) => {
  const sockets = new Set()
  const post = await relayTo((request, response) => {
    sockets.add(request.socket)
    request.resume().on('end', () => response.writeHead(status).end('answer'))
  })
  for (let count = 0; count < 5; count++) expect((await post()).status).toBe(status)
  expect(sockets.size).toBe(1)
})

test('a failure whose body never ends is answered, and its connection closed', async () => {
  let held
  const post = await relayTo((_, response) => {
    held = response.writeHead(500)
    held.write(`{"jsonrpc":"2.0"}${' '.repeat(limits.relayedFailureBytes)}`)
  })
  expect(await post()).toMatchObject({ status: 500, text: 'Internal Server Error' })
  await eventually(() => held.destroyed)
})

test.each([
  [redirectNotice, redirectNotice],
  ['cdn; details="no route to /mcp?key=secret"', null],
])("only the gateway's own Proxy-Status passes: %s", async (given, passed) => {
  const post = await relayTo((_, response) => response.writeHead(502, { 'proxy-status': given }).end())
  expect((await post()).headers.get('proxy-status')).toBe(passed)
})
