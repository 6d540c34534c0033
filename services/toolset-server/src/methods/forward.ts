import { modernVersion } from '@toolplane/gateway-protocol'
import { sumBy } from 'es-toolkit'
import { Failure, MemberError, noAnswer } from '../members/failure.ts'
import { type Link, type Member, type Messages, newRequestId } from '../members/member.ts'
import type { Running } from '../members/parked-calls.ts'
import { declineRequest, forClient, readReturnAddress, returnAddress } from '../members/server-messages.ts'
import { type Fields, fieldsOf, json, objectText, stringOf } from '../protocol/json-text.ts'
import { toolsetTaskId, withLinks } from '../protocol/member-names.ts'
import { invalidParams, type Message } from '../protocol/messages.ts'
import { wantsLog } from '../protocol/translate.ts'
import { shareOn, type Visit } from '../visit.ts'
import { canGive, withInput } from './ask-client.ts'

export interface Forwarded {
  serverId: string
  method: string
  params: Fields
  /** For a route that speaks the modern revision. */
  headers?(): Promise<Record<string, string>>
  /** Cancels it. */
  signal?: AbortSignal
}

/** The caller has no grant on the route. They are told what they would be of a route that does not exist. */
export class NoSuchMember extends Error {}

interface Call extends Running {
  link: Link
}

const parkedPrefix = 'toolplane-parked:'
const inputKey = 'input'

/** With no grant it goes outside any session: the gateway refuses it and logs it as what it is, and opens nothing. */
async function sendTo(
  visit: Visit,
  member: Member,
  send: (link: Link) => Promise<Messages>,
): Promise<Messages> {
  const inSession = () =>
    visit.context.sessions.within(member, send).catch((error) => {
      throw error instanceof Failure && error.reason === 'no_route_grant' ? new NoSuchMember() : error
    })
  if (shareOn(visit, member.serverId)) return inSession()
  return send({}).catch((error) => {
    // The grant is newer than the offer.
    if (error instanceof Failure && error.isRejection) return inSession()
    throw error instanceof Failure && error.isRequestable ? error : new NoSuchMember()
  })
}

async function start(
  visit: Visit,
  member: Member,
  { method, params, headers, signal }: Forwarded,
): Promise<Call> {
  const { context, client, reply } = visit
  const [id, ending] = [newRequestId(), new AbortController()]
  const meta = fieldsOf(params._meta)
  const sent = meta.progressToken ? { ...params, _meta: objectText({ ...meta, progressToken: id }) } : params
  let link: Link = {}
  function stop(cancel: boolean): void {
    if (ending.signal.aborted) return
    const cancelled = { method: 'notifications/cancelled', params: objectText({ requestId: id }) }
    const told = cancel && link.session ? member.tell(link, cancelled) : undefined
    if (cancel) ending.abort()
    if (client.fleeting)
      void Promise.resolve(told).then(() => context.sessions.end(client.key, visit.member, false))
  }
  signal?.addEventListener('abort', () => stop(true))
  // In the older revisions a client that goes away has not cancelled, so a call in a session is left to finish.
  reply.onEnding((why) => (why === 'left' && !client.modern ? ending.abort() : stop(true)))
  try {
    const messages = await sendTo(visit, member, async (through) => {
      link = through
      const own = link.version === modernVersion ? await headers?.() : undefined
      return (await member.request(link, method, sent, { id, signal: ending.signal, headers: own })).messages
    })
    return { link, messages, stop, size: sumBy(Object.values(params), (text) => text?.length ?? 0) }
  } catch (error) {
    stop(false)
    throw error
  }
}

/** Gives the server the client's input, through the gateway like any request, and goes on with the call. */
async function resume(
  { context, visitor, reply }: Visit,
  member: Member,
  state: string,
  params: Fields,
): Promise<Call> {
  const [ticket = '', address] = state.slice(parkedPrefix.length).split(' ')
  const [origin, input] = [readReturnAddress(address), fieldsOf(params.inputResponses)[inputKey]]
  if (origin?.serverId !== member.serverId || !input)
    throw invalidParams('requestState and inputResponses do not match.')
  const running = await context.parked.takeOver(visitor.owner, ticket)
  if (!running) throw noAnswer(member.serverId)
  reply.onEnding(() => running.stop(true))
  if (await member.tell(origin.link, { id: origin.id, result: input }))
    return { ...running, link: origin.link }
  running.stop(true)
  throw new Failure(`The gateway did not take the input for ${member.serverId}.`)
}

/** Turns an older server's request into the result with which a modern one would have asked. */
function park({ context, visitor, reply }: Visit, member: Member, call: Call, asked: Message): Fields {
  const { id = '', method, params } = asked
  reply.onEnding()
  const ticket = context.parked.park(visitor.owner, call, params?.length ?? 0)
  return {
    resultType: '"input_required"',
    inputRequests: objectText({ [inputKey]: objectText({ method: json(method), params }) }),
    requestState: json(`${parkedPrefix}${ticket} ${returnAddress(member, call.link, id)}`),
  }
}

async function send(visit: Visit, member: Member, request: Forwarded): Promise<Fields> {
  const { context, client, reply } = visit
  const state = stringOf(request.params.requestState)
  const call = await (client.modern && state?.startsWith(parkedPrefix)
    ? resume(visit, member, state, request.params)
    : start(visit, member, request))
  const { progressToken } = fieldsOf(request.params._meta)
  const finish = async (cancel = false) => {
    reply.onEnding()
    await call.messages.return()
    call.stop(cancel)
  }
  // Not `for await`, which would end a call that is only parked.
  for (let next = await call.messages.next(); !next.done; next = await call.messages.next()) {
    const { id, method, params, result, error } = next.value
    if (method === undefined) {
      await finish()
      if (error !== undefined) throw new MemberError(error)
      return fieldsOf(result)
    }
    if (id !== undefined && client.modern) {
      if (canGive(client, method)) return park(visit, member, call, next.value)
      await declineRequest(member, call.link, next.value)
    } else if (method === 'notifications/progress') {
      if (progressToken)
        await reply.send({ method, params: objectText({ ...fieldsOf(params), progressToken }) })
    } else if (method !== 'notifications/message' || wantsLog(client, params)) {
      const passed = forClient(context.listings, member, call.link, next.value)
      if (passed) await reply.send(passed)
    }
  }
  await finish()
  throw noAnswer(member.serverId)
}

async function withinQuota<Result>(
  { context, visitor }: Visit,
  serverId: string,
  work: () => Promise<Result>,
) {
  const { byRoute, byCallerAndRoute } = context.waiting
  const places = [byRoute.open(serverId), byCallerAndRoute.open(visitor.owner + serverId)]
  try {
    if (places.every((place) => place.set(1))) return await work()
    throw new Failure(`Too many requests are waiting for ${serverId}. This one was not sent.`)
  } finally {
    for (const place of places) place.set(0)
  }
}

/** Sends a request to a route, passes on what comes before its answer, and gives that in the Toolset's names. */
export async function forward(visit: Visit, request: Forwarded): Promise<Fields> {
  const { serverId } = request
  if (!visit.context.directory.member(visit.toolset, serverId)) throw new NoSuchMember()
  const member = visit.member(serverId)
  // The proxy has no `tasks/result`, so a task of the 2025 kind could never be collected.
  const round = (more?: Fields) =>
    send(visit, member, { ...request, params: { ...request.params, task: undefined, ...more } })
  const rounds = () => (visit.client.modern ? round() : withInput(visit, round))
  const result = withLinks(serverId, await withinQuota(visit, serverId, rounds))
  const isTask = result.resultType === '"task"' || request.method.startsWith('tasks/')
  const taskId = isTask ? stringOf(result.taskId) : undefined
  return taskId === undefined ? result : { ...result, taskId: json(toolsetTaskId(serverId, taskId)) }
}
