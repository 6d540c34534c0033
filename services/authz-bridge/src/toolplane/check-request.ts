import { status } from '@grpc/grpc-js'
import { type CheckRequest, type CheckResponse, decodeRouteContext } from '@toolplane/gateway-protocol'
import { type DecisionReason, type DecisionRecord, decisionReasons, formatSubject } from '@toolplane/model'
import { refreshHeader } from '@toolplane/model/catalog/refresh-header'
import { v7 as uuidv7 } from 'uuid'
import { Deadline } from '../decision/deadline.ts'
import type { ContextVerifier } from '../request/agent-context.ts'
import { type Message, readMessage, type Unreadable } from '../request/read-message.ts'
import type { Decide } from './decide.ts'
import { type Question, readAgency, readCaller } from './question.ts'
import type { Verdicts } from './source.ts'
import { toListMetadata } from './trim-list.ts'

export interface CheckOptions {
  decide: Decide
  deadlineSeconds: number
  verify?: ContextVerifier
  routeName(server: string): string
  record(decision: DecisionRecord): void
}

interface Outcome {
  reason: DecisionReason
  /** What is wrong with the request itself. */
  problem?: string
  question?: Question
  verdicts?: Verdicts
}

const refuse = (httpStatus: number, reason: DecisionReason, body: string): CheckResponse => ({
  code: status.PERMISSION_DENIED,
  message: reason,
  denied: { status: httpStatus, headers: { 'content-type': 'application/json' }, body },
})

function respond(message: Message | Unreadable, outcome: Outcome, decisionId: string): CheckResponse {
  const { reason, problem, question } = outcome
  if (reason === 'allowed') {
    return {
      code: status.OK,
      metadata: message.kind === 'list' && question ? toListMetadata(question) : undefined,
    }
  }
  if ((reason === 'tool_filtered' || reason === 'tool_not_approved') && message.kind === 'call') {
    // The answer for a tool that does not exist, so that a hidden one cannot be told from it.
    const error = JSON.stringify({ code: -32602, message: `Unknown tool: ${message.tool}` })
    return refuse(400, reason, `{"jsonrpc":"2.0","id":${message.idJson},"error":${error}}`)
  }
  return refuse(
    403,
    reason,
    JSON.stringify({ reason, decisionId, message: problem ?? decisionReasons[reason] }),
  )
}

const traceIdOf = ({ headers, id }: CheckRequest): string | undefined =>
  /^[0-9a-f]{2}-([0-9a-f]{32})-/.exec(headers.traceparent ?? '')?.[1] ?? /^[0-9a-f]{32}$/.exec(id)?.[0]

/** The gateway's ext_authz hook. */
export function requestChecker({ decide, deadlineSeconds, verify, routeName, record }: CheckOptions) {
  async function judge(
    request: CheckRequest,
    message: Message | Unreadable,
    deadline: Deadline,
  ): Promise<Outcome> {
    const route = decodeRouteContext(request.context)
    if (!route) return { reason: 'unknown_route' }
    const caller = readCaller(request, route)
    if ('problem' in caller) return { reason: 'no_identity', problem: `No caller: ${caller.problem}.` }
    const { server, fingerprint } = route
    const { agent, exempt, problem } = readAgency(request, route, caller, verify)
    const question: Question = { server, fingerprint, caller, agent, exempt, problem }
    if (request.headers[refreshHeader]) question.refresh = true
    if (message.kind === 'unreadable')
      return { reason: 'unreadable_request', problem: message.problem, question }
    const verdicts = await decide(question, [message.kind === 'call' ? message : message.kind], deadline)
    return { reason: verdicts.reasons[0] ?? 'check_failed', question, verdicts }
  }

  return async (request: CheckRequest): Promise<CheckResponse> => {
    const deadline = new Deadline(deadlineSeconds)
    const message = readMessage(request)
    const outcome = await judge(request, message, deadline)
    const { reason, question, verdicts } = outcome
    const id = uuidv7()
    record({
      id,
      time: Date.now(),
      caller: question && formatSubject(question.caller),
      displayName: question?.caller.displayName,
      agent: question?.agent,
      route: question && routeName(question.server),
      method: message.kind === 'unreadable' ? undefined : message.method,
      tool: message.kind === 'call' ? message.tool : undefined,
      allowed: reason === 'allowed',
      reason,
      groups: verdicts?.groups ?? [],
      revision: verdicts?.revision,
      durationMs: deadline.elapsedMs,
      traceId: traceIdOf(request),
    })
    return respond(message, outcome, id)
  }
}
