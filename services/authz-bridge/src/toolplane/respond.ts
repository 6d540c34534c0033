import { status } from '@grpc/grpc-js'
import {
  type CheckRequest,
  type CheckResponse,
  claimsMetadataKey,
  newBodyField,
  type RouteContext,
  type SessionOwner,
  sessionHeader,
  sessionKeyField,
  streamTicketHeader,
} from '@toolplane/gateway-protocol'
import {
  carriesCredential,
  type DecisionReason,
  mayStillConnect,
  relayHeader,
  startupMethods,
  toolsetHeader,
} from '@toolplane/model'
import type { Message, Unreadable } from '../request/read-message.ts'
import { elicitLink, howToLink, keyForUrls } from './ask-to-link.ts'
import { toCarried } from './carried-question.ts'
import { streamTicket } from './check-stream.ts'
import { carryRoute, greetings } from './pinned-content.ts'
import type { Question } from './question.ts'
import { type Refusal, refusalError } from './refusal-error.ts'
import { carryOrigin, type Task } from './task-ids.ts'

/** What a request names that is its caller's alone. */
export interface Owned {
  owner: SessionOwner
  /** The owner's. */
  key?: string
  /** The session, as the proxy knows it. */
  id?: string
  task?: Task
  /** The session's client takes URL elicitations. It is noted only on a route that needs a link. */
  opensUrls?: boolean
}

const nameHeader = 'mcp-name'

export function allow(
  { headers, metadata }: CheckRequest,
  { callerHeaders, ownHeaders }: RouteContext,
  message: Message,
  question: Question,
  { owner, key, id, task, opensUrls }: Owned,
): CheckResponse {
  const { kind, method, streams } = message
  const answer: CheckResponse = { code: status.OK }
  const withheld = Object.keys(headers).filter(
    (name) => carriesCredential(name, callerHeaders) && !ownHeaders.includes(name),
  )
  if (withheld.length > 0) answer.headersToRemove = withheld
  if (id) answer.headers = { [sessionHeader]: id }
  if (kind === 'list' || startupMethods.get(method)) answer.metadata = toCarried(question)
  if (kind === 'call') answer.metadata = carryOrigin([owner, question.fingerprint, message.tool])
  if (kind === 'task' && task) {
    answer.metadata = {
      ...carryOrigin([owner, question.fingerprint, task.tool]),
      [newBodyField]: message.naming(task.id),
    }
    // The proxy compares this with the body.
    if (nameHeader in headers)
      answer.headers = {
        ...answer.headers,
        [nameHeader]: `=?base64?${Buffer.from(task.id).toString('base64')}?=`,
      }
  }
  if (greetings.includes(method)) answer.metadata = carryRoute(question)
  if (method === 'initialize')
    answer.metadata = { ...answer.metadata, [sessionKeyField]: key && opensUrls ? keyForUrls(key) : key }
  if (relayHeader in headers && streams)
    answer.responseHeaders = {
      [streamTicketHeader]: streamTicket(question, message, metadata[claimsMetadataKey]?.exp),
    }
  return answer
}

/** The proxy sends a body of the bridge's only for a request that it does not pass on. */
const ownAnswer = (
  httpStatus: number,
  reason: DecisionReason,
  { idJson = 'null' }: Message | Unreadable,
  answer: { result: object } | { error: object },
  headers?: Record<string, string>,
): CheckResponse => ({
  code: status.PERMISSION_DENIED,
  message: reason,
  denied: {
    status: httpStatus,
    headers: { 'content-type': 'application/json', ...headers },
    body: `{"jsonrpc":"2.0","id":${idJson},${JSON.stringify(answer).slice(1)}`,
  },
})

/** The proxy's own answer. An allow would give the same, but must never follow from so few checks. */
export const notFound: CheckResponse = {
  code: status.NOT_FOUND,
  denied: { status: 404, headers: {}, body: 'route not found' },
}

/** From this MCP revision on, a result says that it is complete, and a list how it may be cached. */
const sessionlessRevision = '2026-07-28'

/** The upstream is not asked, so nothing of its can show, and nothing is switched on there. */
export function answerEmpty({ headers }: CheckRequest, message: Message): CheckResponse {
  const field = startupMethods.get(message.method)
  const list = field && { [field]: [] }
  const modern = (headers['mcp-protocol-version'] ?? '') >= sessionlessRevision && {
    resultType: 'complete',
    ...(list && { ttlMs: 0, cacheScope: 'private' }),
  }
  return ownAnswer(200, 'allowed', message, { result: { ...list, ...modern } })
}

/** As an older server ought to answer. Some fail instead, or stop for everyone, and the client then never initializes. */
export const answerNoSuchMethod = (message: Message): CheckResponse =>
  ownAnswer(200, 'allowed', message, {
    error: { code: -32601, message: `Method not found: ${message.method}` },
  })

/** A client reads an elicitation only in an answer with status 200. */
export function refuseUnlinked(
  request: CheckRequest,
  message: Message,
  route: RouteContext,
  { caller }: Question,
  { opensUrls }: Owned,
  decisionId: string,
): CheckResponse {
  const refusal: Refusal = { reason: 'account_not_linked', decisionId, ...howToLink(route, caller) }
  // A Toolset asks its own client.
  const asked =
    !(toolsetHeader in request.headers) &&
    elicitLink(request, message, { ...refusal, route: route.link ?? '' }, !!opensUrls)
  return asked ? ownAnswer(200, refusal.reason, message, asked) : refuse(message, route, refusal)
}

export function refuse(
  message: Message | Unreadable,
  route: RouteContext | undefined,
  refusal: Refusal,
): CheckResponse {
  const { reason } = refusal
  const chosen = mayStillConnect(reason) ? route?.refusalStatus : undefined
  if ((reason === 'tool_filtered' || reason === 'tool_not_approved') && message.kind === 'call') {
    // The answer for a tool that does not exist, so that a hidden one cannot be told from it.
    const error = { code: -32602, message: `Unknown tool: ${message.tool}` }
    return ownAnswer(chosen ?? 400, reason, message, { error })
  }
  if (refusal.retryAfter) {
    const headers = { 'retry-after': String(refusal.retryAfter) }
    return ownAnswer(chosen ?? 429, reason, message, { error: refusalError(refusal) }, headers)
  }
  // A 404 has a client open a session of its own, and a 401 sign in. The proxy adds the challenge.
  const usual = reason === 'unknown_session' ? 404 : reason === 'invalid_token' ? 401 : 403
  return ownAnswer(chosen ?? usual, reason, message, { error: refusalError(refusal) })
}
