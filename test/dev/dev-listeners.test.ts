import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { readFile } from 'node:fs/promises'
import { request } from 'node:http'
import { connect as connectHttp2 } from 'node:http2'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { freePort, tryReservePort } from '@toolplane/dev-env/ports'
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest'
import { spawnDev } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { manifest } from '../support/manifests.ts'
import { initialize } from '../support/mcp-client.ts'
import { descendantsOf } from '../support/processes.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'

let dev
let ports: Record<string, number>

/** Only with a port of the user's choice does dev write down all that it takes. */
async function freePair(): Promise<number> {
  for (let port = (await freePort()) + 1; ; port += 2) {
    const pair = [await tryReservePort(port), await tryReservePort(port + 1)]
    for (const reserved of pair) reserved?.release()
    if (pair.every(Boolean)) return port
  }
}

beforeAll(async () => {
  const dir = await temporaryDirectory()
  dev = await spawnDev(dir, ['--port', String(await freePair())])
  ports = JSON.parse(await readFile(join(dir, 'ports.json'), 'utf8'))
})
afterAll(() => dev?.stop())

const page = 'http://page.example'
/** What a page sends to another origin, and to its own once its name has been pointed at loopback. */
const [foreign, rebound] = [{ origin: page }, { host: 'page.example' }]

/** The status, or `no HTTP` from a listener that a browser cannot talk to. */
const send = (name: string, path: string, headers: object, body?: object) =>
  new Promise((resolve) => {
    const json = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' }
    const options = { method: body ? 'POST' : 'GET', headers: { ...json, ...headers }, agent: false }
    request(`http://127.0.0.1:${ports[name]}${path}`, options, (response) =>
      resolve(response.destroy().statusCode),
    )
      .on('error', ({ code }) => resolve(code === 'ECONNREFUSED' ? code : 'no HTTP'))
      .end(JSON.stringify(body))
  })

const listeners = [
  ['api', '/v1/toolroutes', undefined, 401],
  ['openfga', '/stores', { name: 'page' }, 401],
  ['demo', '/mcp', initialize, 403],
  ['commands', `/${'0'.repeat(24)}/mcp`, initialize, 403],
  ['broker', '/token', {}, 401],
  ['nats', '/', {}, 'no HTTP'],
  ['bridge', '/', {}, 'no HTTP'],
  ['openfga grpc', '/', {}, 'no HTTP'],
] as const

test.each(listeners)('a web page gets nothing from %s', async (name, path, body, status) => {
  for (const headers of [foreign, rebound]) expect(await send(name, path, headers, body)).toBe(status)
})

test("the issuer's public keys are for loopback's own names", async () => {
  expect([await send('issuer', '/jwks.json', {}), await send('issuer', '/jwks.json', rebound)]).toEqual([
    200, 403,
  ])
})

test("every other listener is a proxy's", () => {
  const covered = ['issuer', ...listeners.map(([name]) => name)]
  const others = Object.keys(ports).filter((name) => !covered.includes(name))
  expect(others.filter((name) => !name.endsWith(' tool-gateway/default'))).toEqual([])
})

test("OpenFGA's gRPC needs the token too, which no command line shows", async () => {
  const session = connectHttp2(`http://127.0.0.1:${ports['openfga grpc']}`)
  onTestFinished(() => session.destroy())
  const path = '/openfga.v1.OpenFGAService/ListStores'
  const call = session.request({ ':method': 'POST', ':path': path, 'content-type': 'application/grpc' })
  const [trailers] = await once(call.end(Buffer.alloc(5)).resume(), 'trailers')
  expect(trailers['grpc-message']).toContain('bearer token')

  const lines = execFileSync('ps', ['-ww', '-o', 'args=', '-p', descendantsOf(dev.pid).join()], {
    encoding: 'utf8',
  })
  expect(lines).toContain('--http-addr')
  expect(lines).not.toContain(dev.ready.openfga.token)
})

test('the demo answers a page that a gateway lists', async () => {
  const api = createClient({ url: dev.ready.api, token: dev.ready.token })
  await api.apply([manifest('GatewayPolicy', 'tool-gateway/default', { corsOrigins: [page] })])
  await eventually(async () => (await send('demo', '/mcp', foreign, initialize)) === 200)
})
