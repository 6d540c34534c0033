import { once } from 'node:events'
import { createServer, type IncomingMessage } from 'node:http'
import { ProtocolErrorCode } from '@modelcontextprotocol/server'
import { limits, refusalCode } from '@toolplane/model'
import type { Address } from '@toolplane/service-kit'
import { maxHeaderSize } from '@toolplane/service-kit/forward'
import type { Context } from '../context.ts'
import type { Admit } from '../identity/admit.ts'
import { RpcError } from '../protocol/messages.ts'
import { logBlocked } from './log-blocked.ts'
import { readPosted } from './read-request.ts'
import { Reply } from './reply.ts'
import { serveMcp } from './serve-mcp.ts'

const keepAliveMs = 15_000

export async function startListener(
  context: Context,
  admit: Admit,
  { host, port }: Address,
  drainMs: number,
) {
  const open = new Map<Reply, number>()
  let [draining, stopping] = [false, false]

  async function serve(request: IncomingMessage, reply: Reply): Promise<void> {
    const admitted = await admit(request)
    if (!('status' in admitted)) return serveMcp(context, admitted, request, reply)
    const { status, message, reason, blocked } = admitted
    if (status === 403 && request.method === 'POST') {
      // Some clients show an error only if it is for their request's id, which a small body is read for.
      const posted = await readPosted(request, { set: () => false }, context.quotas.bytes).catch(
        () => undefined,
      )
      reply.id = posted?.message.id
      const decisionId =
        blocked && (await logBlocked(context, blocked, request.headers, reply, posted?.message))
      // Most clients show the message alone.
      if (decisionId)
        throw new RpcError(refusalCode, `${message} (${reason}, decision ${decisionId})`, status, {
          reason,
          decisionId,
        })
    }
    throw new RpcError(refusalCode, message, status, reason && { reason })
  }

  function fail(reply: Reply, err: unknown): void {
    if (!(err instanceof RpcError)) context.log.error({ err }, 'a request failed')
    const { status, text } =
      err instanceof RpcError ? err : new RpcError(ProtocolErrorCode.InternalError, 'Internal error', 500)
    if (status !== 200) context.metrics.turnedAway.inc({ status })
    if (!reply.response.headersSent) {
      if (status === 401) reply.response.setHeader('www-authenticate', 'Bearer')
      if (status === 429 || status === 503) reply.response.setHeader('retry-after', 1)
    }
    reply.answer({ id: reply.id ?? 'null', error: text }, status)
  }

  // The proxy closes idle connections. If this did, a call could be sent on one just as it closed.
  const options = { maxHeaderSize, keepAliveTimeout: 0, requestTimeout: limits.requestSeconds * 1000 }
  const server = createServer(options, async (request, response) => {
    const reply = new Reply(response)
    open.set(reply, performance.now())
    reply.whenClosed(() => open.delete(reply) && stopping && server.closeIdleConnections())
    if (draining || stopping) response.setHeader('connection', 'close')
    await serve(request, reply).catch((error) => fail(reply, error))
    if (stopping && reply.isStream) reply.end()
  })
  await once(server.listen(port, host), 'listening')
  const keeper = setInterval(() => {
    for (const [reply, since] of open)
      if ((reply.isStream || reply.id) && performance.now() - since > keepAliveMs) reply.keepAlive()
  }, keepAliveMs)

  return {
    /** Has the proxy give up each connection after its next answer, so that `stop` closes none under a call. */
    drain() {
      draining = true
    },
    /** Ends streams at once, since their clients open others elsewhere. Calls get some time to finish. */
    async stop() {
      stopping = true
      const closed = once(server.close(), 'close')
      for (const reply of open.keys()) if (reply.isStream) reply.end()
      const timer = setTimeout(() => server.closeAllConnections(), drainMs)
      await closed
      clearTimeout(timer)
      clearInterval(keeper)
    },
  }
}
