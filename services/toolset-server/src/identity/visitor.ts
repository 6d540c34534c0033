import type { Asker } from '@toolplane/audit'
import type { ActingAgent } from '@toolplane/identity/read-agent'
import type { Caller } from '@toolplane/model'

/** Who a request to a Toolset is from. All of it has been verified. */
export interface Visitor extends Asker, Pick<ActingAgent, 'problem'> {
  caller: Caller
  /** Whose MCP sessions it may use, as on a route: the caller's, or those of the agent that its token names. */
  owner: string
  /** Those with the same key are offered the same. */
  key: string
  /** When the gateway stops taking its token, in milliseconds. */
  expiresAt: number
}
