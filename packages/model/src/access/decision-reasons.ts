// No schemas here: the console shows these, and must load without them.

/** Why a request was allowed or refused. Users' programs rely on these codes. */
export const decisionReasons = {
  allowed: 'Every check passed.',
  unreadable_request: 'The body is missing, cut, encoded, a batch, or could be read in two ways.',
  unknown_route: 'The gateway sent no route, or one that is not served.',
  stale_config: "The gateway's config for this route is not the current one.",
  invalid_token: "The token's issuer, audience or required claims are not those of this route.",
  no_identity: 'The token names no one by the identity claim, or the gateway sent no claims.',
  origin_not_allowed: "The request comes from a web page that is not in the gateway's corsOrigins.",
  unknown_session: 'The MCP session was not opened by this caller on this route.',
  unknown_task: 'The task was not started by this caller on this route, or the route has changed since.',
  blocked: 'A Block names the caller or its agent.',
  no_route_grant: 'The caller has no grant on this route.',
  tool_filtered: "The route's filter hides this tool.",
  tool_not_approved: 'The route is pinned, and this tool is new or has changed since it was approved.',
  prompt_not_approved:
    'The route is pinned, and this prompt is unknown, new or changed since it was approved.',
  pins_unavailable:
    'The route is pinned, and a bridge without a lease cannot verify its tool list or its prompts.',
  too_many_matches: "The route's granted globs match the upstream's tool list too many times over.",
  no_tool_grant: "None of the caller's grants covers this tool.",
  argument_not_allowed: 'Each grant that covers this tool has a rule that these arguments break.',
  whole_route_needed:
    'This takes a grant of the whole route, or of this prompt or resource, for the caller and for its agent.',
  agent_context_missing: 'The gateway requires a signed agent context.',
  agent_context_invalid: 'The agent context is forged, expired, malformed or bound to someone else.',
  no_agent_grant: 'The caller may not use this agent.',
  no_agent_tool_grant: "None of the agent's grants covers this tool.",
  rate_limited: 'The caller or its agent has made as many calls as a rate limit of this route allows.',
  account_not_linked: "The route's server needs the caller's own account, which is not linked.",
  check_failed: 'OpenFGA failed or did not answer in time.',
} as const

/** In a result's `_meta`, the reason and decision of a call that was refused through a Toolset. */
export const refusalMetaKey = 'toolplane.dev/refusal'

export type DecisionReason = keyof typeof decisionReasons

/** Outside the range that JSON-RPC reserves, where clients give the codes meanings such as a timeout. */
export const refusalCode = -31403
