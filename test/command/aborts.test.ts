import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { ConnectionError, createClient } from '@toolplane/client'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { expect, onTestFinished, test } from 'vitest'
import { fetchKeys } from '../../packages/identity/src/fetch-keys.ts'

setFlagsFromString('--expose-gc')
const collectGarbage = runInNewContext('gc')

async function serving(handle) {
  const { url, stop } = await serveHttp(handle)
  onTestFinished(stop)
  return url
}

const clientOf = (url, fetch) => createClient({ url, token: 't', fetch })

test.for([
  ['a stream', (url, signal, get) => clientOf(url, get).followDecisions({ signal }).next(), { done: true }],
  ['an export', (url, signal, get) => clientOf(url, get).exportDecisions('csv', { signal }).next(), 'ended'],
  ['an answer', (url, signal, get) => clientOf(url, get).decisions({ signal }), 'ended'],
  ["an issuer's keys", fetchKeys, 'ended'],
])('a signal ends %s that has stalled, after garbage was collected', async ([, read, outcome]) => {
  const url = await serving((_, response) => response.flushHeaders())
  const ending = new AbortController()
  async function abortLater() {
    for (let round = 0; round < 3; round++) {
      await new Promise(setImmediate)
      collectGarbage()
    }
    ending.abort(new Error('ended'))
  }
  const get = (...request) => fetch(...request).finally(() => void abortLater())
  expect(await read(url, ending.signal, get).catch(({ message }) => message)).toEqual(outcome)
})

test('a redirect is not followed, and a write is not sent again for it', async () => {
  const asked = []
  const url = await serving((request, response) => {
    asked.push(request.url)
    response.writeHead(302, { location: '/elsewhere' }).end('{"keys": []}')
  })
  const error = await clientOf(url)
    .delete('Team', 'sre')
    .catch((error) => error)
  expect(error).toBeInstanceOf(ConnectionError)
  expect(error.message).toMatch(/unexpected redirect$/)
  await expect(fetchKeys(`${url}/keys`, new AbortController().signal)).rejects.toThrow('answered 302')
  expect(asked).toEqual(['/v1/teams/sre', '/keys'])
})
