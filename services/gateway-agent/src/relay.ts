import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http'
import type { AddressInfo } from 'node:net'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import {
  authzMetadataKey,
  bridgeClient,
  callUnary,
  extMcpService,
  frameMessage,
  type McpResponseResult,
  mcpErrorCodes,
  readEvents,
  streamCheckMethod,
  streamResourceKey,
  streamTicketHeader,
} from '@toolplane/gateway-protocol'
import { limits, relayHeader } from '@toolplane/model'
import { type ProxySite, redirectNotice } from '@toolplane/proxy-config'
import { forward, maxHeaderSize } from '@toolplane/service-kit/forward'
import { attempt, pick } from 'es-toolkit'
import getStream from 'get-stream'
import type { CallerTokens } from './caller-tokens.ts'

/** A message's method, and the resource that it is about. Gives nothing for what is no message. */
const subjectOf = (data: string): { method?: string; uri?: string } | null =>
  attempt(() => {
    const { method, params } = JSON.parse(data)
    return { method: String(method ?? ''), uri: typeof params?.uri === 'string' ? params.uri : undefined }
  })[1]

export interface RelayOptions {
  proxyPort: number
  bridgeAddress: string
  bridgeTimeoutSeconds: number
  token: string
  callerTokens?: CallerTokens
  /** The port that the proxy's file names already. Keeping it saves a reload. */
  lastPort?: number
}

const host = '127.0.0.1'
const internalError = -32603
const idleCheckMs = 10_000

/** An upstream's error page may quote the request, key and all. Only a JSON-RPC error passes, as a bridge's refusal is. */
async function passOnFailure(
  status: number,
  answer: IncomingMessage,
  response: ServerResponse,
  cause?: string,
): Promise<void> {
  const body = await getStream(answer, { maxBuffer: limits.relayedFailureBytes }).catch(() => '')
  const [, parsed] = attempt(() => JSON.parse(body))
  const kept = parsed?.jsonrpc === '2.0'
  // The bridge's own refusals say more.
  if (cause && !parsed?.error?.data?.decisionId) {
    const error = { code: internalError, message: cause }
    response.writeHead(status === 404 ? status : 502, { 'content-type': 'application/json' })
    return void response.write(
      JSON.stringify({ jsonrpc: '2.0', id: kept ? (parsed.id ?? null) : null, error }),
    )
  }
  response.writeHead(status, {
    ...pick(answer.headers, ['allow', 'retry-after']),
    ...(answer.headers['proxy-status'] === redirectNotice && { 'proxy-status': redirectNotice }),
    'content-type': kept ? 'application/json' : 'text/plain',
  })
  response.write(kept ? body : (STATUS_CODES[status] ?? ''))
}

/** A ping in the session of a request that has no body. */
function pingBeside({ url, headers }: IncomingMessage) {
  const ping = JSON.stringify({ jsonrpc: '2.0', id: randomUUID(), method: 'ping' })
  const own = {
    accept: 'application/json, text/event-stream',
    'content-type': 'application/json',
    'content-length': String(ping.length),
  }
  return Object.assign(Readable.from(ping), { method: 'POST', url, headers: { ...headers, ...own } })
}

/**
 * The proxy cannot end a stream that it has let through. So it sends each one here, and this asks the proxy for it
 * anew, and passes on what arrives for as long as a bridge allows. Nor can it drop a failure's body, so it also
 * sends here each request for an upstream that gets a key, or a token in the caller's name.
 */
export async function startRelay({
  proxyPort,
  bridgeAddress,
  bridgeTimeoutSeconds,
  token,
  callerTokens,
  lastPort = 0,
}: RelayOptions): Promise<{ site: ProxySite['relay']; stop(): Promise<void> }> {
  const bridge = bridgeClient(bridgeAddress)

  async function verdictOn(
    ticket: string,
    next = '',
    uri?: string,
  ): Promise<'allowed' | 'withheld' | 'refused' | 'unknown'> {
    const { pass, mutated, error } = await callUnary(
      bridge,
      extMcpService.checkResponse,
      {
        serviceNames: [],
        method: streamCheckMethod,
        metadata: { [authzMetadataKey]: ticket, [streamResourceKey]: uri },
        result: Buffer.from(next),
      },
      bridgeTimeoutSeconds * 1000,
    ).catch((): McpResponseResult => ({}))
    if (pass) return 'allowed'
    if (mutated) return 'withheld'
    return error?.code === mcpErrorCodes.permissionDenied ? 'refused' : 'unknown'
  }

  async function passOn(answer: IncomingMessage, response: ServerResponse, ticket: string): Promise<void> {
    // Nothing passes unchecked, so a quiet stream may sit out a bridge's absence.
    const idle = setInterval(
      async () => (await verdictOn(ticket)) === 'refused' && answer.destroy(),
      idleCheckMs,
    )
    try {
      for await (const { data } of readEvents(answer)) {
        const about = data ? subjectOf(data) : {}
        if (!about) continue
        const verdict = await verdictOn(ticket, about.method, about.uri)
        if (verdict === 'withheld') continue
        if (verdict !== 'allowed') return
        await new Promise((written) => response.write(data ? frameMessage(data) : ':\n\n', written))
      }
    } finally {
      clearInterval(idle)
    }
  }

  /** The proxy takes up a session that another replica opened at its first POST, and never at a GET. */
  async function askProxy(request: IncomingMessage, response: ServerResponse): Promise<IncomingMessage> {
    const send = (sent: Parameters<typeof forward>[0]) =>
      forward(sent, response, { host, port: proxyPort }, { host, [relayHeader]: token })
    const answer = await send(request)
    if (request.method !== 'GET' || answer.statusCode !== 404) return answer
    if ((await send(pingBeside(request))).resume().statusCode !== 200) return answer
    answer.resume()
    return send(request)
  }

  async function relay(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (callerTokens?.isFromProxy(request)) return callerTokens.answer(request, response)
    const since = performance.now()
    const answer = await askProxy(request, response)
    const { statusCode = 502 } = answer
    if (statusCode >= 300)
      return passOnFailure(statusCode, answer, response, callerTokens?.explain(request, statusCode, since))
    const { [streamTicketHeader]: ticket, ...headers } = answer.headers
    response.writeHead(statusCode, headers).flushHeaders()
    await (ticket ? passOn(answer, response, String(ticket)) : pipeline(answer, response))
  }

  const server = createServer({ maxHeaderSize, keepAliveTimeout: 0 }, (request, response) =>
    relay(request, response)
      .catch(() => response.headersSent || response.writeHead(502))
      .finally(() => response.end()),
  )
  const listen = (port: number) => once(server.listen(port, host), 'listening')
  await listen(lastPort).catch(() => listen(0))
  return {
    site: { address: `${host}:${(server.address() as AddressInfo).port}`, token },
    async stop() {
      server.close().closeAllConnections()
      await once(server, 'close')
      bridge.close()
    },
  }
}
