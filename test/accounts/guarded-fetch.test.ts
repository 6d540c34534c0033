import { serveHttp } from '@toolplane/dev-env/serve-http'
import { guardedFetch } from '@toolplane/token-broker/guarded-fetch'
import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest'
import { freePort } from '../support/servers.ts'

let server
let port
let asked: string[]
const toLoopback = async () => ['127.0.0.1']

beforeAll(async () => {
  port = await freePort()
  server = await serveHttp((request, response) => {
    asked.push(request.url)
    if (request.url === '/moved') response.writeHead(307, { location: '/elsewhere' }).end()
    else if (request.url === '/slow') response.write('{')
    else response.end('{}')
  }, port)
})
afterAll(() => server.stop())
beforeEach(() => {
  asked = []
})

test('a local address is dialled only where the gateway allows it, whatever name leads there', async () => {
  for (const url of [server.url, `http://localhost:${port}`, `https://login.example.com:${port}`])
    await expect(guardedFetch(toLoopback, [])(url)).rejects.toThrow('allowedUpstreams does not list')
  expect(asked).toEqual([])
  expect(await (await guardedFetch(toLoopback, ['127.0.0.1'])(server.url)).json()).toEqual({})
})

test('plain HTTP is for loopback alone', async () => {
  const fetch = guardedFetch(toLoopback, ['login.example.com'])
  await expect(fetch(`http://login.example.com:${port}`)).rejects.toThrow('must use https')
  expect(asked).toEqual([])
})

test('a redirect is not followed', async () => {
  const answer = await guardedFetch(toLoopback, ['127.0.0.1'])(`${server.url}/moved`, { method: 'POST' })
  expect([answer.status, answer.headers.get('location'), asked]).toEqual([307, null, ['/moved']])
})

test('an answer or a lookup that never ends is given up', async () => {
  for (const resolve of [toLoopback, () => new Promise(() => {})])
    await expect(guardedFetch(resolve, ['127.0.0.1'], 0.2)(`${server.url}/slow`)).rejects.toThrow('in time')
})
