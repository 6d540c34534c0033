import {
  type CheckRequest,
  type CheckResponse,
  decodeRouteContext,
  linksField,
  noRoute,
  type RouteContext,
  sessionHeader,
  sessionOwnerOf,
  toolsetServers,
} from '@toolplane/gateway-protocol'
import type { ContextVerifier } from '@toolplane/identity/agent-context'
import { readAgent, tokenAgentOf } from '@toolplane/identity/read-agent'
import {
  classOfMethod,
  type DecisionReason,
  type DecisionRecord,
  formatSubject,
  refreshHeader,
  toolsetAt,
  toolsetHeader,
  usesGrant,
} from '@toolplane/model'
import { v7 as uuidv7 } from 'uuid'
import { Deadline } from '../decision/deadline.ts'
import { type Message, readMessage, type Unreadable } from '../request/read-message.ts'
import { carryDecision } from '../traffic/call-results.ts'
import { namedBy } from '../traffic/touched.ts'
import type { Meter } from '../traffic/traffic.ts'
import { greetsWithUrls, keyForUrls } from './ask-to-link.ts'
import type { Decide } from './decide.ts'
import { judgeMessage } from './judge-message.ts'
import { type Question, readCaller } from './question.ts'
import { remedyFor } from './refusal-error.ts'
import type { RequestHints } from './requests.ts'
import {
  allow,
  answerEmpty,
  answerNoSuchMethod,
  notFound,
  type Owned,
  refuse,
  refuseUnlinked,
} from './respond.ts'
import { type SessionKeys, unsealSession } from './session-keys.ts'
import type { Verdicts } from './source.ts'
import { unsealTask } from './task-ids.ts'

export interface CheckOptions {
  decide: Decide
  meter: Meter
  requests: RequestHints
  sessionKey: SessionKeys
  deadlineSeconds: number
  verify?: ContextVerifier
  routeName(server: string): string
  /** As last heard, so that cached tokens outlast a lease. */
  linksOf(server: string): string | undefined
  /** Whether its upstream is known to be from before `server/discover`. */
  isOlder(server: string): boolean
  /** Whether the Toolset at this path holds the route. Unknown without a lease. */
  isHeldAt?(server: string, path: string): boolean | undefined
  record(decision: DecisionRecord): void
  /** Hears of each request that goes on to the upstream. */
  onPass(question: Question, method: string): void
}

interface Outcome {
  reason: DecisionReason
  /** What is wrong with the request itself. */
  problem?: string
  question?: Question
  verdicts?: Verdicts
  tool?: string
  /** The answer, when the reason is `allowed`. */
  allowed?: CheckResponse
  /** The answer, when it is not the usual refusal. */
  refusing?(decisionId: string): CheckResponse
}

const traceIdOf = ({ headers, id }: CheckRequest): string | undefined =>
  /^[0-9a-f]{2}-([0-9a-f]{32})-/.exec(headers.traceparent ?? '')?.[1] ?? /^[0-9a-f]{32}$/.exec(id)?.[0]

/** At a path that no route has, a token for elsewhere is refused as at a route. One for that very path is not. */
function mayHearNotFound(request: CheckRequest, route: RouteContext | undefined): boolean {
  if (route?.fingerprint !== noRoute) return false
  const [asked] = request.path.split('?', 1)
  return !('invalid' in readCaller(request, route, (path) => asked === path || asked === `${path}/`))
}

/** The gateway's ext_authz hook. */
export function requestChecker({
  decide,
  meter,
  requests,
  sessionKey,
  deadlineSeconds,
  verify,
  routeName,
  linksOf,
  isOlder,
  isHeldAt,
  record,
  onPass,
}: CheckOptions) {
  async function judge(
    request: CheckRequest,
    route: RouteContext | undefined,
    message: Message | Unreadable,
    deadline: Deadline,
    toolset: string | undefined,
  ): Promise<Outcome> {
    if (!route) return { reason: 'unknown_route' }
    // Without a lease it takes the word of toolset-server, which seals only the calls to routes that a Toolset holds.
    const caller = readCaller(
      request,
      route,
      (path) => isHeldAt?.(route.server, path) ?? (!!toolset && toolsetAt(path, toolset) === toolset),
    )
    if ('problem' in caller)
      return {
        reason: caller.invalid ? 'invalid_token' : 'no_identity',
        problem: `No caller: ${caller.problem}.`,
      }
    const { server, fingerprint } = route
    const { agent, exempt, problem } = readAgent(request.headers, route, caller, verify)
    const question: Question = { server, fingerprint, caller, agent, exempt, problem }
    if (request.headers[refreshHeader]) question.refresh = true
    if (route.link) question.needsLink = true
    // A page whose name is made to resolve to the gateway is of the gateway's own origin, so CORS does not stop it.
    const { origin, [sessionHeader]: sealed } = request.headers
    if (origin !== undefined && !route.origins.includes(origin))
      return { reason: 'origin_not_allowed', question }
    if (message.kind === 'unreadable')
      return { reason: 'unreadable_request', problem: message.problem, question }

    const owned: Owned = { owner: sessionOwnerOf(server, caller, tokenAgentOf(caller, route)) }
    if (sealed !== undefined || message.method === 'initialize' || message.kind === 'task') {
      owned.key = await sessionKey(owned.owner, deadline)
      if (!owned.key) return { reason: 'check_failed', question }
      owned.id = sealed && unsealSession(owned.key, sealed)
      if (route.link && !owned.id) {
        owned.id = sealed && unsealSession(keyForUrls(owned.key), sealed)
        owned.opensUrls = !!owned.id || (message.method === 'initialize' && greetsWithUrls(message))
      }
      if (sealed !== undefined && !owned.id) return { reason: 'unknown_session', question }
      if (message.kind === 'task') owned.task = unsealTask(owned.key, fingerprint, message.taskId)
    }
    const { reason, verdicts, tool, empty } = await judgeMessage(message, owned.task, (actions) =>
      decide(question, actions, deadline),
    )
    if (reason === 'account_not_linked') {
      const refusing = (id: string) => refuseUnlinked(request, message, route, question, owned, id)
      return { reason, question, verdicts, tool, refusing }
    }
    if (reason !== 'allowed') return { reason, problem: verdicts.problem, question, verdicts, tool }
    if (message.method === 'server/discover' && isOlder(server))
      return { reason, question, verdicts, allowed: answerNoSuchMethod(message) }
    const allowed = empty ? answerEmpty(request, message) : allow(request, route, message, question, owned)
    if (route.link) allowed.metadata = { ...allowed.metadata, [linksField]: linksOf(server) ?? '' }
    return { reason, question, verdicts, tool, allowed }
  }

  /** Any caller can send the header, so one without the seal is passed over. */
  async function toolsetIn(sealed: string, deadline: Deadline): Promise<string | undefined> {
    const key = await sessionKey(toolsetServers, deadline)
    return key && unsealSession(key, sealed)
  }

  return async (request: CheckRequest): Promise<CheckResponse> => {
    const deadline = new Deadline(deadlineSeconds)
    const route = decodeRouteContext(request.context)
    if (mayHearNotFound(request, route)) return notFound
    const message = readMessage(request)
    const sealed = request.headers[toolsetHeader]
    // Before the verdict, which must not grow old.
    const toolset = sealed === undefined ? undefined : await toolsetIn(sealed, deadline)
    const { reason, problem, question, verdicts, tool, allowed, refusing } = await judge(
      request,
      route,
      message,
      deadline,
      toolset,
    )
    const read = message.kind === 'unreadable' ? undefined : message
    const metering = question && read && meter(question, read, reason === 'allowed', deadline)
    const metered = metering && (await metering)
    const refusal = metered?.refusal
    const named = read && namedBy(read)
    const called = message.kind === 'call' ? message.tool : tool
    const id = uuidv7()
    record({
      id,
      time: Date.now(),
      caller: question && formatSubject(question.caller),
      displayName: question?.caller.displayName,
      agent: question?.agent,
      route: question && routeName(question.server),
      method: read?.method,
      tool: called,
      allowed: reason === 'allowed' && !refusal,
      reason: refusal?.reason ?? reason,
      groups: verdicts?.groups ?? [],
      revision: verdicts?.revision,
      durationMs: deadline.elapsedMs,
      traceId: traceIdOf(request),
      toolset,
      breakGlass:
        allowed && !refusal && question && called ? requests.breakGlass(question, called) : undefined,
      prompt: named?.prompt,
      resource: named?.resource,
      arguments: metered?.arguments,
      awaitsResult: metered?.awaitsResult,
    })
    if (refusal) return refuse(message, route, { ...refusal, decisionId: id })
    if (allowed && metered?.awaitsResult) allowed.metadata = { ...allowed.metadata, ...carryDecision(id) }
    if (allowed && !allowed.denied && question && read) onPass(question, read.method)
    if (allowed) return allowed
    if (refusing) return refusing(id)
    // A request is for tools, so it would not lift a refusal of a prompt or a resource.
    const wantsTools = called !== undefined || (read && !usesGrant(classOfMethod(read.method)))
    const invitation =
      question && wantsTools ? await requests.invitation(question, reason, called, deadline) : undefined
    return refuse(message, route, {
      reason,
      decisionId: id,
      problem,
      remedy: remedyFor(reason, question),
      ...invitation,
    })
  }
}
