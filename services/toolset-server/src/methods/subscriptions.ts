// Updates to resources. They arrive on the route's own stream, which is passed on to the client's.
import { modernVersion } from '@toolplane/gateway-protocol'
import { limits, shortHash } from '@toolplane/model'
import { TimeoutError, withTimeout } from 'es-toolkit'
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
async function listenFor(
  visit: Visit,
  { serverId = '', own }: Target,
  address: string,
  ending: AbortController,
): Promise<void> {
  const { context, visitor } = visit
  const member = visit.member(serverId)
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
}

/** Gives the way to let go of what this replica holds for it. */
export async function subscribeTo(
  visit: Visit,
  uri: string,
  address = endAddress(visit, uri),
): Promise<() => void> {
  const target = resourceAt(visit, uri)
  const ending = new AbortController()
  async function open() {
    const modern = await isModern(visit, target)
    ending.signal.throwIfAborted()
    if (!modern)
      await forwardTo(visit, target, 'resources/subscribe', { uri: json(target.own) }, ending.signal)
    else await listenFor(visit, target, address, ending)
    return () => void (modern && ending.abort())
  }
  return withTimeout(open, limits.subscribeSeconds * 1000).catch((error) => {
    if (!(error instanceof TimeoutError)) throw error
    ending.abort()
    throw noAnswer(target.serverId ?? '')
  })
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
