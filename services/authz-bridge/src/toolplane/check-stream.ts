import { type McpResponseResult, mcpErrorCodes, tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import { classOfMethod, toHear } from '@toolplane/model'
import { attempt, uniq } from 'es-toolkit'
import { z } from 'zod'
import { Deadline } from '../decision/deadline.ts'
import { carriedQuestion, toCarried } from './carried-question.ts'
import type { Decide } from './decide.ts'
import type { Question } from './question.ts'

const ticket = z.strictObject({
  question: carriedQuestion,
  method: z.string(),
  /** The token's `exp`. */
  expires: z.number().optional(),
})

/** What the gateway agent shows, to have an open stream decided again. */
export const streamTicket = (question: Question, method: string, expires: unknown): string =>
  Buffer.from(JSON.stringify({ question: toCarried(question), method, expires })).toString('base64url')

/** A stream goes on while the request that opened it would still be allowed. `next` is its next message's method. */
export const streamChecker =
  (decide: Decide, deadlineSeconds: number) =>
  async (shown: unknown, next: string): Promise<McpResponseResult> => {
    const refuse = (reason: string) => ({ error: { code: mcpErrorCodes.permissionDenied, reason } })
    const [, read] = attempt(() =>
      ticket.parse(JSON.parse(Buffer.from(String(shown), 'base64url').toString())),
    )
    if (!read || (read.expires ?? Infinity) + tokenLeewaySeconds < Date.now() / 1000)
      return refuse('no_identity')
    const action = classOfMethod(read.method) === 'session' ? 'session' : 'other'
    const hearing = toHear(next)
    const { reasons } = await decide(
      read.question,
      uniq([action, hearing ?? action]),
      new Deadline(deadlineSeconds),
    )
    const [reason = 'check_failed', toNext = reason] = reasons
    if (reason === 'check_failed') return { error: { code: mcpErrorCodes.unknown, reason } }
    if (reason !== 'allowed') return refuse(reason)
    return hearing && toNext === 'allowed' ? { pass: true } : { mutated: Buffer.alloc(0) }
  }
