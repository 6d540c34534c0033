import { lengthOf, limits, requestStates } from '@toolplane/model'
import { duration, globs, reason } from '@toolplane/model/fields'
import { z } from 'zod'
import { routeKey } from './access.ts'
import { pageQuery, writeQuery } from './objects.ts'

const storable = (text: string) => !text.includes('\0') && text.isWellFormed()
const unstorable = 'must not hold a NUL character or half of a surrogate pair'

export const askForAccess = z.strictObject({
  route: routeKey,
  tools: globs
    .min(1)
    .refine((tools) => !tools.includes(''), 'must not hold an empty name')
    .refine((tools) => tools.every(storable), unstorable)
    .refine(
      (tools) => lengthOf(tools) <= limits.requestedToolCharacters,
      `must hold at most ${limits.requestedToolCharacters} characters`,
    )
    .describe('Names or globs, all within one RequestPolicy.'),
  duration: duration(limits.requestedDays * 86_400).describe('Such as 30m or 4h. It starts at approval.'),
  reason: reason.trim().min(1, 'must say why').refine(storable, unstorable),
  breakGlass: z
    .boolean()
    .optional()
    .describe('Where policies of both sorts allow it: whether to use the one with selfApprove.'),
  idToken: z
    .string()
    .optional()
    .describe("To break the glass: the ID token of the sender's sign-in to the console. It is not stored."),
})

export const requestWriteQuery = writeQuery.pick({ wait: true, timeout: true })

export const verdictOnRequest = z
  .strictObject({
    reason: reason.refine(storable, unstorable).optional().describe('For the requester and the history.'),
  })
  .nullish()

export const requestsQuery = pageQuery.extend({ state: z.enum(requestStates).optional() }).strict()

const approvalPlan = z.object({
  tools: z.array(z.string()).describe('The known tools that the requester would gain, or keep for longer.'),
  others: z
    .array(z.string())
    .describe('Names and globs. They would also gain any other tool that matches one, now or later.'),
  until: z.string().describe('When that would end, if it were approved now.'),
  version: z.string().describe('Sent as If-Match, it refuses an approval that would give something else.'),
})

export const accessRequest = z
  .object({
    id: z.string(),
    state: z.enum(requestStates),
    route: z.string(),
    tools: z.array(z.string()),
    duration: z.string(),
    reason: z.string(),
    requester: z.string(),
    displayName: z.string().optional(),
    createdAt: z.string(),
    lapsesAt: z.string().optional().describe('While it is pending.'),
    breakGlass: z.literal(true).optional().describe('Its requester approved it, under selfApprove.'),
    closedAt: z.string().optional(),
    closedBy: z.string().optional().describe('Who approved, denied or cancelled it.'),
    comment: z.string().optional().describe('The reason that they gave.'),
    until: z.string().optional().describe('When its grant ends, unless that is deleted first.'),
    revoked: z.literal(true).optional().describe('Its grant is gone, and `until` has not yet come.'),
    mayJudge: z.boolean().describe('It is pending, and you are one of its approvers.'),
    plan: approvalPlan.optional().describe('For an approver who reads this one request.'),
    obstacle: z.string().optional().describe('In place of the plan: why it cannot be approved now.'),
  })
  .meta({ id: 'AccessRequest' })

export type AskForAccess = z.infer<typeof askForAccess>
export type ApprovalPlan = z.infer<typeof approvalPlan>
export type AccessRequestAnswer = z.infer<typeof accessRequest>
export type RequestsQuery = Partial<z.infer<typeof requestsQuery>>
export type RequestWriteOptions = Partial<z.infer<typeof requestWriteQuery>>
