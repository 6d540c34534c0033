import { once } from 'node:events'
import { createServer } from 'node:http'
import { connect } from 'node:net'
import { openEndpoint } from '@toolplane/decision-logger/webhooks/endpoint'
import { expect, onTestFinished, test } from 'vitest'
import { startReceiver } from '../support/webhook-receiver.ts'

/** A post that has reached its proxy, which has not answered yet. */
async function postThroughProxy() {
  const receiver = await startReceiver()
  const proxy = createServer().listen(0, '127.0.0.1')
  await once(proxy, 'listening')
  const endpoint = openEndpoint({
    url: receiver.url,
    proxy: `http://ann:word@127.0.0.1:${proxy.address().port}`,
    format: 'cloudevents',
    headers: {},
  })
  const posting = endpoint.post([{ id: '1', text: '{}' }], new AbortController().signal)
  const [request, socket] = await once(proxy, 'connect')
  onTestFinished(async () => {
    await endpoint.close()
    socket.destroy()
    proxy.close()
    await receiver.stop()
  })
  return { receiver, endpoint, posting, request, socket: socket.on('error', () => {}) }
}

test("a webhook's proxy carries its events, and the endpoint never sees the proxy's password", async () => {
  const { receiver, posting, request, socket } = await postThroughProxy()
  const { host, hostname, port } = new URL(receiver.url)
  expect([request.url, request.headers['proxy-authorization']]).toEqual([host, `Basic ${btoa('ann:word')}`])
  socket.write('HTTP/1.1 200 OK\r\n\r\n')
  socket.pipe(connect(Number(port), hostname).on('error', () => {})).pipe(socket)
  await posting
  expect(receiver.taken).toMatchObject([{ body: '[{}]' }])
  expect(receiver.taken[0].headers).not.toHaveProperty('proxy-authorization')
})

test('closing ends a post whose proxy is silent', async () => {
  const { endpoint, posting } = await postThroughProxy()
  await Promise.all([expect(posting).rejects.toThrow('does not answer'), endpoint.close()])
})
