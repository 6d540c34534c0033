import { createHmac } from 'node:crypto'
import { limits, shortHash } from '@toolplane/model'
import { Agent, type Dispatcher, Pool, ProxyAgent, request } from 'undici'
import type { WebhookEvent } from './events.ts'
import { formats } from './formats.ts'
import type { Webhook } from './settings.ts'

/** Its message is logged and shown, so it quotes neither the URL nor the answer, which may echo a header. */
export class EndpointFault extends Error {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message)
  }
}

export interface Encoded {
  id: string
  text: string
}

/** With these an endpoint, or a firewall before it, may object to the body and not to the sender. */
const aboutContent = [400, 403, 413, 422]

/** As Standard Webhooks specifies. */
function signatureHeaders(key: Buffer, id: string, body: string) {
  const timestamp = String(Math.floor(Date.now() / 1000))
  const signature = createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64')
  return { 'webhook-id': id, 'webhook-timestamp': timestamp, 'webhook-signature': `v1,${signature}` }
}

function dispatcherFor(proxy?: string): Dispatcher {
  const headersTimeout = limits.webhookSeconds * 1000
  if (!proxy) return new Agent({ headersTimeout })
  // Or the proxy would have five minutes to answer CONNECT.
  const clientFactory = (origin: URL, options: object) => new Pool(origin, { ...options, headersTimeout })
  return new ProxyAgent({ uri: proxy, headersTimeout, clientFactory })
}

export function openEndpoint({ url, secret, headers: given, ...webhook }: Webhook, consoleUrl?: string) {
  const format = formats[webhook.format]
  const dispatcher = dispatcherFor(webhook.proxy)
  const own = Object.fromEntries(Object.entries(given).map(([name, value]) => [name.toLowerCase(), value]))

  return {
    eventsPerBatch: format.eventsPerBatch,
    encode: (event: WebhookEvent): Encoded => ({
      id: event.id,
      text: JSON.stringify(format.record(event, consoleUrl)),
    }),
    /** Gives nothing if it took the batch, and the status if it refused its content. No redirect is followed. */
    async post(batch: Encoded[], signal: AbortSignal): Promise<number | undefined> {
      const body = format.wrap(batch.map(({ text }) => text).join())
      const id = `msg_${shortHash(batch.map(({ id }) => id).join())}`
      const headers = {
        'content-type': format.contentType,
        'user-agent': 'toolplane',
        ...own,
        ...(secret && signatureHeaders(secret, id, body)),
      }
      const answer = await request(url, { method: 'POST', headers, body, dispatcher, signal }).catch(
        ({ code }: NodeJS.ErrnoException) => {
          signal.throwIfAborted()
          throw new EndpointFault(`does not answer (${code ?? 'no connection'})`)
        },
      )
      await answer.body.dump({ limit: 65_536, signal: AbortSignal.timeout(1000) }).catch(() => {})
      const status = answer.statusCode
      if (status >= 200 && status < 300) return undefined
      if (aboutContent.includes(status)) return status
      throw new EndpointFault(`answers ${status}`, (Number(answer.headers['retry-after']) || 0) * 1000)
    },
    close: () => dispatcher.destroy(),
  }
}

export type Endpoint = ReturnType<typeof openEndpoint>
