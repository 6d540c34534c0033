import type { IncomingHttpHeaders } from 'node:http'
import type { Context } from '../context.ts'
import type { Admitted } from '../identity/admit.ts'
import { newRequestId } from '../members/member.ts'
import { modernClient } from '../protocol/client.ts'
import { fieldsOf, json, stringOf } from '../protocol/json-text.ts'
import type { Message } from '../protocol/messages.ts'
import { startVisit } from '../visit.ts'
import type { Reply } from './reply.ts'

/**
 * Only a bridge writes the decision log, so a blocked caller's attempt is shown to one, through a route. It has no
 * session and no arguments, so it could not run even if the Block had just been lifted.
 */
export async function logBlocked(
  context: Context,
  blocked: Admitted,
  headers: IncomingHttpHeaders,
  reply: Reply,
  { method, params }: Message = {},
): Promise<void> {
  const { toolset, visitor, offer } = blocked
  const name = method === 'tools/call' ? stringOf(fieldsOf(params).name) : undefined
  const called = name === undefined ? undefined : context.directory.locate(toolset, offer, name)
  const member = called?.member ?? context.directory.anyMember(toolset, offer)
  if (!member) return
  const attempt = called ? { method, params: json({ name: called.tool }) } : { method: 'ping' }
  const client = modernClient([visitor.owner, toolset.key], visitor, {})
  await startVisit(context, blocked, client, headers, reply)
    .member(member.serverId)
    .tell({}, { id: newRequestId(), ...attempt })
}
