// What a route sends that is no answer: notifications, and the older revisions' requests to the client.

import { ProtocolErrorCode } from '@modelcontextprotocol/server'
import { legacyVersions } from '@toolplane/gateway-protocol'
import { attempt } from 'es-toolkit'
import { z } from 'zod'
import { type Mailbox, streamAddress } from '../mailbox.ts'
import { editAt, json } from '../protocol/json-text.ts'
import { withToolsetUris } from '../protocol/member-names.ts'
import { type Message, messageText, RpcError } from '../protocol/messages.ts'
import type { Listings } from './listings.ts'
import type { Link, Member } from './member.ts'
import type { Follow } from './member-stream.ts'

const origin = z.object({
  serverId: z.string(),
  link: z.object({ session: z.string().regex(/^[!-~]+$/), version: z.enum(legacyVersions) }),
  id: z.union([z.string(), z.int()]),
})

/**
 * Says where the reply to a server's request must go, so any replica can send it there. It goes with the replier's
 * own token, and the gateway refuses a session that is another caller's.
 */
export const returnAddress = ({ serverId }: Member, link: Link, id: string): string =>
  Buffer.from(json({ serverId, link, id: JSON.parse(id) })).toString('base64url')

export function readReturnAddress(address = ''): { serverId: string; link: Link; id: string } | undefined {
  const { data } = origin.safeParse(
    attempt(() => JSON.parse(Buffer.from(address, 'base64url').toString()))[1],
  )
  return data && { ...data, id: json(data.id) }
}

export const declineRequest = (member: Member, link: Link, { id, method }: Message): Promise<boolean> =>
  member.tell(link, {
    id,
    error: new RpcError(ProtocolErrorCode.MethodNotFound, `The client does not take ${method} here.`).text,
  })

/** Gives the message as the client is to get it, if it is to. */
export function forClient(
  listings: Listings,
  member: Member,
  link: Link,
  message: Message,
): Message | undefined {
  const { id, method, params = '{}' } = message
  const addressed = (own: string) => json(returnAddress(member, link, own))
  if (id !== undefined) return { id: addressed(id), method, params: message.params }
  switch (method) {
    case 'notifications/message':
      return { method, params }
    case 'notifications/resources/updated':
      return { method, params: withToolsetUris(member.serverId, params, ['uri']) }
    case 'notifications/tools/list_changed':
      return listings.forget(member, 'tools') ? { method } : undefined
    case 'notifications/prompts/list_changed':
    case 'notifications/resources/list_changed':
      listings.forget(member, 'prompts')
      return { method }
    case 'notifications/elicitation/complete':
      return member.client.modern ? undefined : { method, params }
    case 'notifications/cancelled':
      return member.client.modern ? undefined : { method, params: editAt(params, ['requestId'], addressed) }
    default:
      return undefined
  }
}

/** Passes a route's own stream on to the client's, on whichever replica that is. */
export const followStreams =
  (listings: Listings, mailbox: Mailbox): Follow =>
  async (member, link, messages) => {
    for await (const message of messages) {
      if (message.id !== undefined && member.client.modern) {
        if (message.method) await declineRequest(member, link, message)
        continue
      }
      if (message.method === 'notifications/message' && member.client.modern) continue
      const passed = message.method && forClient(listings, member, link, message)
      // A session has one stream. Clients without sessions may share their key, and have one each.
      const how = member.client.modern ? 'announce' : 'send'
      if (passed) mailbox[how](streamAddress(member.client.key), messageText(passed), member.caller.owner)
    }
  }
