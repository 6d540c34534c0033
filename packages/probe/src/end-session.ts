import { isJSONRPCNotification, isJSONRPCRequest } from '@modelcontextprotocol/client'
import { limits } from '@toolplane/model'
import type { Link } from './link.ts'

export const sessionHeader = 'mcp-session-id'

export interface OpenSession {
  url: string
  id: string
  version?: string
  /** The last message sent, if the server may still be handling it. */
  pending?: unknown
}

/** For one step of leaving, of which a server that has stopped answering takes three. */
export const patience = (): AbortSignal => AbortSignal.timeout((limits.probeGoodbyeSeconds * 1000) / 3)

/**
 * Some Python servers stop for everyone when a session is deleted while they handle one of its messages. So a request
 * is cancelled first, and a ping makes sure that all before it has been read. It does not throw.
 */
export async function endSession(link: Link, { url, id, version, pending }: OpenSession): Promise<void> {
  const headers = {
    [sessionHeader]: id,
    ...(version && { 'mcp-protocol-version': version }),
    accept: 'application/json, text/event-stream',
  }
  const send = (init: RequestInit) => link.sendLast(url, { ...init, signal: patience() }).catch(() => {})
  const post = (message: object) =>
    send({
      method: 'POST',
      headers: { ...headers, 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', ...message }),
    })

  const running = isJSONRPCRequest(pending) && pending.method !== 'initialize'
  if (running) await post({ method: 'notifications/cancelled', params: { requestId: pending.id } })
  if (running || isJSONRPCNotification(pending)) await post({ id: 'last', method: 'ping' })
  await send({ method: 'DELETE', headers })
}
