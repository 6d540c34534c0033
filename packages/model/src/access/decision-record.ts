import { z } from 'zod'

/** Why a request was allowed or refused. Users' programs rely on these codes. */
export const decisionReasons = {
  allowed: 'Every check passed.',
  unreadable_request: 'The body is missing, cut, encoded, a batch, or could be read in two ways.',
  unknown_route: 'The gateway sent no route, or one that is not served.',
  stale_config: "The gateway's config for this route is not the current one.",
  no_identity: 'The token names no one by the identity claim, or the gateway sent no claims.',
  blocked: 'A Block names the caller or its agent.',
  no_route_grant: 'The caller has no grant on this route.',
  tool_filtered: "The route's filter hides this tool.",
  tool_not_approved: 'The route is pinned, and this tool is new or has changed since it was approved.',
  pins_unavailable: 'The route is pinned, and a bridge without a lease cannot verify its tool list.',
  no_tool_grant: "None of the caller's grants covers this tool.",
  whole_route_needed: 'This method takes a grant of the whole route, for the caller and for its agent.',
  agent_context_missing: 'The gateway requires a signed agent context.',
  agent_context_invalid: 'The agent context is forged, expired, malformed or bound to someone else.',
  no_agent_grant: 'The caller may not use this agent.',
  no_agent_tool_grant: "None of the agent's grants covers this tool.",
  check_failed: 'OpenFGA failed or did not answer in time.',
} as const

export type DecisionReason = keyof typeof decisionReasons

/** One line of the decision log. It never holds arguments or tokens. */
export const decisionRecord = z.object({
  id: z.uuid(),
  /** Milliseconds since the epoch. */
  time: z.number(),
  /** A subject, such as `user:alice`. Absent when the request named no one. */
  caller: z.string().optional(),
  displayName: z.string().optional(),
  agent: z.string().optional(),
  /** `namespace/name` */
  route: z.string().optional(),
  /** The JSON-RPC method; else `GET`, `DELETE` or `response`. */
  method: z.string().optional(),
  tool: z.string().optional(),
  allowed: z.boolean(),
  reason: z.string(),
  /** The token's groups that a grant on this route or agent names. */
  groups: z.array(z.string()),
  /** The newest revision that the bridge had been told of. Absent when it had no lease. */
  revision: z.int().optional(),
  durationMs: z.number(),
  traceId: z.string().optional(),
})

export type DecisionRecord = z.infer<typeof decisionRecord>

export const decisionBatch = z.object({
  bridge: z.string(),
  decisions: z.array(decisionRecord),
  /** Decisions that were made but could not be kept, so that the log shows its own gaps. */
  dropped: z.object({ id: z.uuid(), count: z.int(), from: z.number(), to: z.number() }).optional(),
})

export type DecisionBatch = z.infer<typeof decisionBatch>
