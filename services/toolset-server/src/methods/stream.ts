// A client's own stream: a GET in a session, or `subscriptions/listen`.
import { randomUUID } from 'node:crypto'
import { isSpecType, SUBSCRIPTION_ID_META_KEY, type SubscriptionFilter } from '@modelcontextprotocol/server'
import { limits } from '@toolplane/model'
import { pickBy } from 'es-toolkit'
import { streamAddress } from '../mailbox.ts'
import { Failure } from '../members/failure.ts'
import { listChanged } from '../members/listings.ts'
import { atExpiry } from '../members/member-stream.ts'
import { type Fields, fieldsOf, json, objectText, stringOf } from '../protocol/json-text.ts'
import { invalidParams, type Message, messageOf } from '../protocol/messages.ts'
import { wantsLog } from '../protocol/translate.ts'
import { shareOn, type Visit } from '../visit.ts'
import { resourceAt } from './content.ts'
import { subscribeTo } from './subscriptions.ts'

const changeKinds = ['tools', 'prompts', 'resources'] as const

/** A client that opens a stream this long after its session had one before, on some replica. */
const reconnectMs = 30_000

const contentIn = ({ shares }: Visit['offer']) =>
  shares.flatMap(({ content, member }) => Object.entries(content).map((held) => [member.key, held])).join()

/** Passes on what concerns the client, until it leaves, is blocked or its token expires. */
function follow(visit: Visit, pass: (message: Message) => void): void {
  const { context, toolset, visitor, offer, client, reply } = visit
  const { directory, mailbox } = context
  const tell = (kinds: readonly string[]) => kinds.map((kind) => pass(messageOf(listChanged(kind))))
  let content = contentIn(offer)
  const end = () => reply.end()
  const undo = [
    atExpiry(visitor.expiresAt, end),
    mailbox.listen(streamAddress(client.key), (text) => (text ? pass(messageOf(text)) : end())),
    directory.watch(toolset, visitor, offer, {
      onEnd: end,
      onChange() {
        const before = content
        content = contentIn(directory.offer(toolset, visitor) ?? offer)
        tell(content === before ? ['tools'] : changeKinds)
      },
    }),
  ]
  reply.whenClosed(() => undo.map((step) => step()))

  // Nothing is replayed, so a client that may have missed a change between two streams lists again.
  const listed = context.listed.get(client.key)
  const since = client.since ?? Date.now()
  if (listed === undefined ? Date.now() - since > reconnectMs : listed !== offer.digest) tell(changeKinds)
  if (!client.fleeting)
    void context.sessions.resume(client.key, (id) => shareOn(visit, id) && visit.member(id))
}

export function openSessionStream(visit: Visit): void {
  const { context, client, reply } = visit
  reply.startStream()
  follow(visit, (message) => {
    const now = { ...client, ...context.states.get(client.key) }
    if (message.method !== 'notifications/message' || wantsLog(now, message.params)) reply.push(message)
  })
}

export async function listen(visit: Visit, params: Fields, id: string): Promise<void> {
  const { reply, client } = visit
  const filter: unknown = JSON.parse(params.notifications ?? 'null')
  if (!isSpecType.SubscriptionFilter(filter))
    throw invalidParams('notifications must be a subscription filter.')
  const asked = new Set(client.fleeting ? [] : filter.resourceSubscriptions)
  if (asked.size > limits.subscriptionsPerStream)
    throw invalidParams(`A stream follows at most ${limits.subscriptionsPerStream} resources.`)
  const uris: string[] = []
  const silent = new Set<string | undefined>()
  for (const uri of asked) {
    const { serverId } = resourceAt(visit, uri)
    if (!reply.isOpen || silent.has(serverId)) continue
    const stop = await subscribeTo(visit, uri, randomUUID()).catch((error) => {
      if (error instanceof Failure && error.status === 0) silent.add(serverId)
    })
    if (!stop) continue
    reply.whenClosed(stop)
    uris.push(uri)
  }

  const kinds = changeKinds.filter((kind) => filter[`${kind}ListChanged`])
  const honoured: SubscriptionFilter = {
    ...pickBy(filter, (_, key) => kinds.some((kind) => key === `${kind}ListChanged`)),
    resourceSubscriptions: uris.length > 0 ? uris : undefined,
  }
  const push = (method: string | undefined, { _meta, ...fields }: Fields) => {
    const stamped = objectText({ ...fieldsOf(_meta), [SUBSCRIPTION_ID_META_KEY]: id })
    reply.push({ method, params: objectText({ ...fields, _meta: stamped }) })
  }
  push('notifications/subscriptions/acknowledged', { notifications: json(honoured) })
  follow(visit, ({ method, params }) => {
    const fields = fieldsOf(params)
    const wanted =
      method === 'notifications/resources/updated'
        ? uris.includes(stringOf(fields.uri) ?? '')
        : kinds.some((kind) => method === `notifications/${kind}/list_changed`)
    if (wanted) push(method, fields)
  })
}
