import { z } from 'zod'
import { limits } from '../limits.ts'
import type { SubjectType } from '../subjects.ts'
import { duration, globs, objectName, subject } from './fields.ts'
import type { RequestState } from './names.ts'

const listOf = (types: SubjectType[]) =>
  z
    .array(subject(types, { allowEveryUser: true }))
    .min(1)
    .max(limits.subjectsPerGrant)

export const requestPolicySpec = z
  .strictObject({
    route: objectName.describe('A ToolRoute in the same namespace.'),
    tools: globs.min(1).describe('Names or globs of the tools that may be asked for.'),
    requesters: listOf(['user', 'service_account', 'team', 'group']).describe('Who may ask.'),
    approvers: listOf(['user', 'team', 'group'])
      .optional()
      .describe('Who may approve or deny. Only people do, and never their own request.'),
    selfApprove: z
      .boolean()
      .optional()
      .describe('Break-glass, in place of approvers: a person who has just signed in is approved at once.'),
    maxDuration: duration(limits.requestedDays * 86_400).describe(
      'The longest that may be asked for, such as 30m, 4h or 7d.',
    ),
  })
  .refine(({ approvers, selfApprove }) => !!approvers !== !!selfApprove, {
    path: ['approvers'],
    error: 'give either approvers or selfApprove: true',
  })

/** Someone's request for access, which Toolplane writes. What it asks for never changes. */
export interface AccessRequestSpec {
  route: string
  tools: string[]
  duration: string
  reason: string
  requester: string
  displayName?: string
  /** Those groups of the requester's token by which a policy let them ask. */
  groups: string[]
  /** The names of the policies that allowed it when it was made. */
  policies: string[]
  state: RequestState
  lapsesAt: string
  breakGlass?: true
  closedAt?: string
  closedBy?: string
  /** What they said as they approved, denied or cancelled it. */
  comment?: string
  /** When its grant ends. */
  until?: string
}
