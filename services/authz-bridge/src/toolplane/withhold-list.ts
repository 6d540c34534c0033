import { type McpResponseResult, mcpErrorCodes } from '@toolplane/gateway-protocol'
import { type DecisionRecord, formatSubject } from '@toolplane/model'
import { v7 as uuidv7 } from 'uuid'
import type { Question } from './question.ts'
import { type Refusal, refusalError } from './refusal-error.ts'
import type { Verdicts } from './source.ts'

interface ArrivedList {
  method: string
  started: number
  question?: Question
  verdicts?: Verdicts
}

export type WithholdList = (list: ArrivedList, refusal: Omit<Refusal, 'decisionId'>) => McpResponseResult

/** The request was logged as allowed, so this is a decision of its own. */
export const listWithholder =
  (routeName: (server: string) => string, record: (decision: DecisionRecord) => void): WithholdList =>
  ({ method, started, question, verdicts }, refusal) => {
    const id = uuidv7()
    record({
      id,
      time: Date.now(),
      caller: question && formatSubject(question.caller),
      agent: question?.agent,
      route: question && routeName(question.server),
      method,
      allowed: false,
      reason: refusal.reason,
      groups: verdicts?.groups ?? [],
      revision: verdicts?.revision,
      durationMs: performance.now() - started,
    })
    const { message, data } = refusalError({ ...refusal, decisionId: id })
    return { error: { code: mcpErrorCodes.permissionDenied, reason: message, data } }
  }
