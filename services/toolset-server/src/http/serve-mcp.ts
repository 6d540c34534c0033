import type { IncomingMessage } from 'node:http'
import { specTypeSchemas } from '@modelcontextprotocol/server'
import { legacyVersions, listenMethod, sessionHeader } from '@toolplane/gateway-protocol'
import { mapValues } from 'es-toolkit'
import type { Context } from '../context.ts'
import type { Admitted } from '../identity/admit.ts'
import { readReturnAddress } from '../members/server-messages.ts'
import { answer, cancelAddress, capabilities } from '../methods/answer.ts'
import { replyAddress } from '../methods/ask-client.ts'
import { listen, openSessionStream } from '../methods/stream.ts'
import { type Client, clientInSession, type Holder, modernClient, openSession } from '../protocol/client.ts'
import { type Fields, json, stringOf } from '../protocol/json-text.ts'
import { invalidParams, type Message, messageText, ownInfo, RpcError } from '../protocol/messages.ts'
import { startVisit, type Visit } from '../visit.ts'
import { badRequest, checkVersion, classify, readPosted } from './read-request.ts'
import type { Reply } from './reply.ts'

/** A notification, or a reply to a request. What no one waits for is dropped. */
async function take(visit: Visit, message: Message, params: Fields): Promise<void> {
  const { context, toolset, visitor, client } = visit
  if (message.method === 'notifications/cancelled' && params.requestId)
    context.mailbox.send(cancelAddress(visit, params.requestId), '', visitor.owner)
  const id = message.method === undefined && stringOf(message.id)
  if (!id) return
  const origin = readReturnAddress(id)
  if (!origin) return context.mailbox.send(replyAddress(client, id), messageText(message), visitor.owner)
  const { serverId, link } = origin
  const held = context.directory.member(toolset, serverId)
  if (!held || !(await visit.member(serverId).tell(link, { ...message, id: origin.id })))
    throw badRequest('The gateway did not take this reply.', 502)
}

/** Serves one request of a caller who may connect. Throws an RpcError for one that it does not take. */
export async function serveMcp(context: Context, admitted: Admitted, request: IncomingMessage, reply: Reply) {
  const { headers } = request
  const { owner } = admitted.visitor
  const holder: Holder = [owner, admitted.toolset.key]
  const visitOf = (client: Client) => startVisit(context, admitted, client, headers, reply)
  const { requests, streams, bytes } = mapValues(context.quotas, (quota) => quota.open(owner))
  reply.whenClosed(() => [requests, streams, bytes].map((held) => held.set(0)))
  if (!reply.isOpen) return
  if (!requests.set(1)) throw RpcError.overLimit('requests', context.quotas.requests)

  function becomeStream(): void {
    if (reply.isOpen && !streams.set(1)) throw RpcError.overLimit('streams', context.quotas.streams)
    requests.set(0)
    reply.isStream = true
  }

  function inSession(): Visit {
    const id = headers[sessionHeader]?.toString()
    if (id === undefined) throw badRequest('Send Mcp-Session-Id, or begin with initialize.')
    const client = clientInSession(holder, id)
    const state = client && context.states.get(client.key)
    // A 404 has a client open a session of its own.
    if (!client || state?.ended) throw badRequest('The MCP session has ended, or is not yours.', 404)
    return visitOf({ ...client, logLevel: state?.logLevel })
  }

  if (request.method === 'GET' || request.method === 'DELETE') {
    checkVersion(headers['mcp-protocol-version']?.toString(), legacyVersions)
    const visit = inSession()
    if (request.method === 'GET') {
      if (!headers.accept?.includes('text/event-stream'))
        throw badRequest('The client must accept text/event-stream.', 406)
      becomeStream()
      return openSessionStream(visit)
    }
    const closing = context.sessions.end(visit.client.key, visit.member)
    context.states.set(admitted.visitor, visit.client.key, { ended: true })
    await closing
    return reply.acknowledge(200)
  }
  if (request.method !== 'POST') {
    reply.response.setHeader('allow', 'GET, POST, DELETE')
    throw badRequest('MCP uses POST, GET and DELETE only.', 405)
  }

  const posted = await readPosted(request, bytes, context.quotas.bytes)
  const { message, body } = posted
  const { id, method } = message
  if (method !== undefined) reply.id = id
  const { modern, params } = classify(headers, posted)
  if (id === undefined || method === undefined) {
    if (!modern) await take(inSession(), message, params)
    return reply.acknowledge(202)
  }
  if (!modern && method === 'initialize') {
    const hello = specTypeSchemas.InitializeRequestParams['~standard'].validate(body.params)
    if (hello.issues) throw invalidParams('initialize needs protocolVersion, capabilities and clientInfo.')
    const session = openSession(holder, hello.value)
    reply.response.setHeader(sessionHeader, session.id)
    return reply.answer({
      id,
      result: json({ protocolVersion: session.version, capabilities, serverInfo: ownInfo }),
    })
  }
  const visit = modern
    ? visitOf(modernClient(holder, admitted.visitor, body.params?._meta ?? {}))
    : inSession()
  if (!modern || method !== listenMethod) return answer(visit, id, method, params)
  becomeStream()
  return listen(visit, params, id)
}
