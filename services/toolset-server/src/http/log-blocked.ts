import type { IncomingHttpHeaders } from 'node:http'
import { readToolsetToolName } from '@toolplane/model'
import type { Context } from '../context.ts'
import type { Admitted } from '../identity/admit.ts'
import { Failure } from '../members/failure.ts'
import { lists } from '../members/listings.ts'
import { modernClient } from '../protocol/client.ts'
import { type Fields, fieldsOf, json, stringOf } from '../protocol/json-text.ts'
import { readToolsetUri } from '../protocol/member-names.ts'
import type { Message } from '../protocol/messages.ts'
import { startVisit } from '../visit.ts'
import type { Reply } from './reply.ts'

const listMethods: string[] = Object.values(lists).map(({ method }) => method)

/** The route that a request names, and what it asks of it in the server's own terms. */
function targetOf(
  { directory }: Context,
  { toolset, offer }: Admitted,
  method: string,
  params: Fields,
): { serverId: string; params: Fields } | undefined {
  const name = stringOf(params.name) ?? ''
  const tool = method === 'tools/call' && directory.locate(toolset, offer, name)
  if (tool) return { serverId: tool.member.serverId, params: { name: json(tool.tool) } }
  const prompt = method === 'prompts/get' && readToolsetToolName(name)
  if (prompt && directory.member(toolset, prompt.serverId))
    return { serverId: prompt.serverId, params: { name: json(prompt.tool) } }
  const resource = method === 'resources/read' && readToolsetUri(stringOf(params.uri) ?? '')
  if (resource && directory.member(toolset, resource.serverId))
    return { serverId: resource.serverId, params: { uri: json(resource.uri) } }
  return undefined
}

/**
 * Only a bridge writes the decision log, so a blocked caller's attempt is shown to one, through a route. It has no
 * session and no arguments, in case the Block has just been lifted. Gives the decision id that the caller may see.
 */
export async function logBlocked(
  context: Context,
  blocked: Admitted,
  headers: IncomingHttpHeaders,
  reply: Reply,
  { method = '', params }: Message = {},
): Promise<unknown> {
  const { toolset, visitor, offer } = blocked
  const target = targetOf(context, blocked, method, fieldsOf(params))
  const granted = context.directory.anyMember(toolset, offer)
  const serverId = (target ?? granted)?.serverId
  if (serverId === undefined) return undefined
  const client = modernClient([visitor.owner, toolset.key], visitor, {})
  const outcome = await startVisit(context, blocked, client, headers, reply)
    .member(serverId)
    .ask({}, target || listMethods.includes(method) ? method : 'ping', target?.params)
    .catch((error: unknown) => error)
  // To a caller with no grant, an id would give away that the Toolset holds the route that they named.
  return granted && outcome instanceof Failure ? outcome.error.data?.decisionId : undefined
}
