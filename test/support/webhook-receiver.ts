import { createHmac } from 'node:crypto'
import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'

export const webhookSecret = `whsec_${Buffer.from('canary, and long enough to sign with').toString('base64')}`

/** The `webhook-signature` of Standard Webhooks. */
export const signatureOf = (secret: string, id, timestamp, body: string) =>
  `v1,${createHmac('sha256', Buffer.from(secret.slice(6), 'base64'))
    .update([id, timestamp, body].join('.'))
    .digest('base64')}`

/** Keeps what it takes. `answer` gives the status for a body, and may be changed. */
export async function startReceiver() {
  const server = await serveHttp(async (request, response) => {
    const [{ headers }, body] = [request, await text(request)]
    receiver.tries++
    const status = await receiver.answer(body)
    if (status === 200) receiver.taken.push({ headers, body })
    response.writeHead(status).end(JSON.stringify(headers))
  })
  const receiver = {
    ...server,
    answer: (_body: string): number | Promise<number> => 200,
    tries: 0,
    taken: [],
    /** In the order of arrival, with any repeats. */
    events: (name: string) =>
      receiver.taken
        .flatMap(({ body }) => JSON.parse(body))
        .filter(({ type }) => type === `dev.toolplane.${name}.v1`),
  }
  return receiver
}
