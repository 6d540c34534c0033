import { once } from 'node:events'
import { createServer } from 'node:http'
import { expect, onTestFinished, test, vi } from 'vitest'
import { openEndpoint } from '../src/webhooks/endpoint.ts'

test('an HTTPS endpoint is reached through the proxy of the environment, and a plain one never is', async () => {
  const seen = []
  const server = createServer((request, response) => {
    seen.push(`${request.method} ${request.url}`)
    response.end()
  }).on('connect', (request, socket) => {
    seen.push(`CONNECT ${request.url}`)
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  // It plays the proxy and the endpoint. A proxy would be sent a whole URL, or CONNECT.
  const host = `127.0.0.1:${server.address().port}`
  for (const name of ['http_proxy', 'https_proxy']) vi.stubEnv(name, `http://${host}`)
  vi.stubEnv('no_proxy', '')
  onTestFinished(() => void vi.unstubAllEnvs())

  function post(scheme) {
    const endpoint = openEndpoint({ url: `${scheme}://${host}/hook`, format: 'cloudevents', headers: {} })
    return endpoint.post([{ id: '1', text: '{}' }], new AbortController().signal).finally(endpoint.close)
  }
  await post('http')
  await expect(post('https')).rejects.toThrow('does not answer')
  expect(seen).toEqual(['POST /hook', `CONNECT ${host}`])
})
