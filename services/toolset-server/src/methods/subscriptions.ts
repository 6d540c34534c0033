// Updates to resources. They arrive on the route's own stream, which is passed on to the client's.
import { modernVersion } from '@toolplane/gateway-protocol'
import { shortHash } from '@toolplane/model'
import { noAnswer } from '../members/failure.ts'
import { modernLink } from '../members/member.ts'
import { atExpiry } from '../members/member-stream.ts'
import { followStreams } from '../members/server-messages.ts'
import { type Fields, json } from '../protocol/json-text.ts'
import { RpcError, requiredString } from '../protocol/messages.ts'
import { shareOn, type Visit } from '../visit.ts'
import { forwardTo, resourceAt, type Target } from './content.ts'

const endAddress = ({ client }: Visit, uri: string) => `${client.key} unsubscribe ${shortHash(uri)}`

async function isModern(visit: Visit, { serverId = '' }: Target): Promise<boolean> {
  if (!shareOn(visit, serverId)) return false
  return visit.context.sessions.within(
    visit.member(serverId),
    async ({ version }) => version === modernVersion,
  )
}

/** A modern server has a stream for each subscription. It lasts until the caller's token expires. */
async function listenFor(visit: Visit, { serverId = '', own }: Target, address: string): Promise<() => void> {
  const { context, visitor } = visit
  const [member, ending] = [visit.member(serverId), new AbortController()]
  const place = context.quotas.streams.open(visitor.owner)
  if (!place.set(1)) throw RpcError.overLimit('streams', context.quotas.streams)
  const end = () => ending.abort()
  const undo = [context.mailbox.listen(address, end), atExpiry(visitor.expiresAt, end), () => place.set(0)]
  const params = { notifications: json({ resourceSubscriptions: [own] }) }
  const opening = member.request(modernLink, 'subscriptions/listen', params, { signal: ending.signal })
  const acknowledged = opening.then(({ messages }) => messages.next())
  void acknowledged
    .then(async () =>
      followStreams(context.listings, context.mailbox)(member, modernLink, (await opening).messages),
    )
    .catch(() => {})
    .finally(() => undo.map((step) => step()))
  if (!(await acknowledged).value?.method) throw noAnswer(serverId)
  return end
}

/** Gives the way to let go of what this replica holds for it. */
export async function subscribeTo(
  visit: Visit,
  uri: string,
  address = endAddress(visit, uri),
): Promise<() => void> {
  const target = resourceAt(visit, uri)
  if (await isModern(visit, target)) return listenFor(visit, target, address)
  await forwardTo(visit, target, 'resources/subscribe', { uri: json(target.own) })
  return () => {}
}

export async function subscribe(visit: Visit, params: Fields): Promise<Fields> {
  const uri = requiredString(params, 'uri')
  visit.context.mailbox.announce(endAddress(visit, uri), '', visit.visitor.owner)
  await subscribeTo(visit, uri)
  return {}
}

export async function unsubscribe(visit: Visit, params: Fields): Promise<Fields> {
  const uri = requiredString(params, 'uri')
  const target = resourceAt(visit, uri)
  if (!(await isModern(visit, target)))
    return forwardTo(visit, target, 'resources/unsubscribe', { uri: json(target.own) })
  visit.context.mailbox.announce(endAddress(visit, uri), '', visit.visitor.owner)
  return {}
}
