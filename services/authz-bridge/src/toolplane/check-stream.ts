import { type McpResponseResult, mcpErrorCodes, tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import { type Action, classOfMethod, contents, toHear } from '@toolplane/model'
import { attempt, uniq } from 'es-toolkit'
import { z } from 'zod'
import { Deadline } from '../decision/deadline.ts'
import type { Message } from '../request/read-message.ts'
import { carriedQuestion, toCarried } from './carried-question.ts'
import type { Decide } from './decide.ts'
import type { Question } from './question.ts'

const ticket = z.strictObject({
  question: carriedQuestion,
  method: z.string(),
  /** Which resources is left out, since a ticket travels in a header. Each update is decided by itself. */
  about: z.strictObject({ content: z.enum(contents) }).optional(),
  /** The token's `exp`. */
  expires: z.number().optional(),
})

/** What the gateway agent shows, to have an open stream decided again. */
export function streamTicket(question: Question, { method, about }: Message, expires: unknown): string {
  const held = { question: toCarried(question), method, about: about && { content: about.content }, expires }
  return Buffer.from(JSON.stringify(held)).toString('base64url')
}

/**
 * A stream goes on while the request that opened it would still be allowed.
 * `next` is its next message's method, and `uri` the resource that this is about.
 */
export const streamChecker =
  (decide: Decide, deadlineSeconds: number) =>
  async (shown: unknown, next: string, uri: unknown): Promise<McpResponseResult> => {
    const refuse = (reason: string) => ({ error: { code: mcpErrorCodes.permissionDenied, reason } })
    const [, read] = attempt(() =>
      ticket.parse(JSON.parse(Buffer.from(String(shown), 'base64url').toString())),
    )
    if (!read || (read.expires ?? Infinity) + tokenLeewaySeconds < Date.now() / 1000)
      return refuse('no_identity')
    const action: Action = classOfMethod(read.method) === 'session' ? 'session' : (read.about ?? 'other')
    const hearing = toHear(next, typeof uri === 'string' ? uri : undefined)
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
