import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { parseTupleId } from '@toolplane/model'
import { openFgaStore } from '../../../../test/support/openfga.ts'
import { openFgaUrl, uniqueName } from '../../../../test/support/servers.ts'

/** A new store. Tuples are given as `user relation object`. */
export async function createStore(model, name = uniqueName()) {
  const url = await openFgaUrl()
  const created = await fetch(`${url}/stores`, { method: 'POST', body: JSON.stringify({ name }) })
  const { id: storeId } = await created.json()
  const api = openFgaStore(url, () => storeId)
  const { authorization_model_id: modelId } = await api.post('authorization-models', model)
  return {
    name,
    storeId,
    modelId,
    write: (...tuples) => api.write(...tuples.map(parseTupleId)),
    writeUntil: (tuple, expiry) =>
      api.write({
        ...parseTupleId(tuple),
        condition: { name: 'until', context: { expires_at: new Date(expiry).toISOString() } },
      }),
    delete: (...tuples) => api.delete(...tuples.map(parseTupleId)),
    remove: () => fetch(`${url}/stores/${storeId}`, { method: 'DELETE' }),
  }
}

/** Stands before the real OpenFGA, to count checks and to act between an answer and its delivery. */
export async function startRelay() {
  const target = await openFgaUrl()
  const relay = { checks: [], onAnswer: undefined }
  const server = await serveHttp(async (request, response) => {
    const body = (await text(request)) || undefined
    const answered = await fetch(target + request.url, { method: request.method, body })
    const answer = await answered.json()
    if (request.url.endsWith('check')) {
      const asked = JSON.parse(body)
      relay.checks.push(...(asked.checks ?? [asked]))
      await relay.onAnswer?.(answer, response)
    }
    response.writeHead(answered.status).end(JSON.stringify(answer))
  })
  return Object.assign(relay, server, {
    /** Resolves, once OpenFGA has answered the next check, with the way to let that answer through. */
    holdNext: () =>
      new Promise((held) => {
        relay.onAnswer = () => {
          relay.onAnswer = undefined
          return new Promise((release) => held(release))
        }
      }),
  })
}
