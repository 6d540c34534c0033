import { type DecisionReason, decisionReasons, groupsOverflowedHint, refusalCode } from '@toolplane/model'
import type { Question } from './question.ts'

export interface Refusal {
  reason: DecisionReason
  decisionId: string
  /** What is wrong with the request itself. */
  problem?: string
  /** In place of the reason's usual one. */
  remedy?: string
  /** Where the caller can do something about it. */
  url?: string
  /** A RequestPolicy lets the caller ask for it. */
  requestable?: true
  /** In seconds. */
  retryAfter?: number
}

const askForAccess = 'Trying again will not help; ask an administrator for access.'
export const tellAdministrator = 'Trying again will not help; tell an administrator.'
const tryAgain = 'Try again in a few seconds, and tell an administrator if it lasts.'
const anotherTool = 'Use one of the listed tools, or ask an administrator for access to this one.'

const remedies: Record<DecisionReason, string> = {
  allowed: '',
  unreadable_request: 'Correct the request and send it again.',
  unknown_route: tryAgain,
  stale_config: tryAgain,
  invalid_token: 'Sign in again, and tell an administrator if it lasts.',
  no_identity: 'Sign in again, and tell an administrator if it lasts.',
  origin_not_allowed: tellAdministrator,
  unknown_session: 'Open a new session.',
  unknown_task: 'Use the id that the call gave, or call the tool again.',
  blocked: askForAccess,
  no_route_grant: askForAccess,
  tool_filtered: anotherTool,
  tool_not_approved: anotherTool,
  prompt_not_approved: 'Use one of the listed prompts, or ask an administrator to approve this one.',
  pins_unavailable: tryAgain,
  too_many_matches: tellAdministrator,
  no_tool_grant: anotherTool,
  argument_not_allowed: 'Call it with arguments that are allowed, or ask an administrator for wider access.',
  whole_route_needed: askForAccess,
  agent_context_missing: "Call through an agent's runtime that signs one, or ask an administrator.",
  agent_context_invalid: "Have the agent's runtime sign a new one.",
  no_agent_grant: askForAccess,
  no_agent_tool_grant: anotherTool,
  rate_limited: 'Try again later.',
  account_not_linked: 'Link it with "toolplane link", and try again.',
  check_failed: tryAgain,
}

const curedByGroups: DecisionReason[] = [
  'no_route_grant',
  'no_tool_grant',
  'whole_route_needed',
  'no_agent_grant',
]

/** A remedy for this caller in particular, if there is one. */
export const remedyFor = (reason: DecisionReason, question?: Question): string | undefined =>
  question?.caller.groupsOverflowed && curedByGroups.includes(reason) ? groupsOverflowedHint : undefined

/** Most clients show the message alone, so it repeats what `data` holds. */
export const refusalError = ({
  reason,
  decisionId,
  problem = decisionReasons[reason],
  remedy = remedies[reason],
  url,
  requestable,
}: Refusal) => ({
  code: refusalCode,
  message: `${problem} ${remedy} (${reason}, decision ${decisionId})`,
  data: { reason, decisionId, url, requestable },
})
