import type { IncomingHttpHeaders } from 'node:http'
import { agentContextHeader, agentSignatureHeader } from '@toolplane/model'
import type { Context } from './context.ts'
import type { Share } from './directory/share.ts'
import type { Reply } from './http/reply.ts'
import type { Admitted } from './identity/admit.ts'
import { Member } from './members/member.ts'
import type { Client } from './protocol/client.ts'

/** One HTTP request of a known client. */
export interface Visit extends Admitted {
  context: Context
  client: Client
  reply: Reply
  member(serverId: string): Member
}

const passedOn = ['authorization', agentContextHeader, agentSignatureHeader, 'traceparent', 'tracestate']

export function startVisit(
  context: Context,
  admitted: Admitted,
  client: Client,
  given: IncomingHttpHeaders,
  reply: Reply,
): Visit {
  const { toolset, visitor } = admitted
  const caller = {
    owner: visitor.owner,
    viewer: visitor.owner + visitor.key,
    expiresAt: visitor.expiresAt,
    gateway: context.gatewayAt(context.directory.gatewayUrl(toolset)),
    bytes: context.quotas.bytes,
    headers: {
      ...Object.fromEntries(passedOn.map((name) => [name, given[name]?.toString()])),
      ...context.directory.toolsetHeaders(toolset),
    },
  }
  return { ...admitted, context, client, reply, member: (serverId) => new Member(serverId, client, caller) }
}

/** Nothing if the caller has no grant on that route, or the Toolset does not hold it. */
export const shareOn = ({ offer }: Visit, serverId?: string): Share | undefined =>
  offer.shares.find(({ member }) => member.serverId === serverId)
