import { localContext } from '@toolplane/api'
import { agentContextHeaders, agentContextLifetimes, contextNamesOf, shortHash } from '@toolplane/model'
import type { Context } from '../context.ts'
import { type Api, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'

/** It takes an API token. An agent holds only its caller's gateway token, so it cannot free itself of its grants. */
export function agentContextEndpoint(api: Api, { settings }: Context): void {
  const schema = {
    operationId: 'createLocalContext',
    summary: "Headers that let a person's own MCP client call tools without an agent",
    response: { 200: localContext, ...problems },
  }
  api.post(
    '/v1/agent-context',
    { schema, config: { openTo: 'anyone signed in' } },
    async ({ principal: { caller } }, reply) => {
      const secret = settings.CAIPE_AGENT_CONTEXT_HMAC_SECRET
      if (caller?.type !== 'user')
        throw new ApiProblem(403, 'forbidden', 'only a person can have a local context')
      if (!secret)
        throw new ApiProblem(
          409,
          'not-configured',
          'CAIPE_AGENT_CONTEXT_HMAC_SECRET is not set, so calls need no context',
        )
      const iat = Math.floor(Date.now() / 1000)
      const exp = iat + (settings.CAIPE_AGENT_CONTEXT_LOCAL_MAX_AGE_SECONDS ?? agentContextLifetimes.local)
      // The token's `sub` binds it at every gateway of this issuer, whichever claim names people there.
      const [id, sub = id] = contextNamesOf(caller)
      if (!sub) throw new ApiProblem(403, 'forbidden', "the token's sub reads as another issuer's subject")
      const payload = {
        agent_id: `mcp-local-agent-${shortHash(sub).slice(0, 16)}`,
        iat,
        exp,
        kind: 'local' as const,
        sub,
        ...(id !== sub && { id }),
      }
      reply.header('cache-control', 'no-store')
      return { headers: agentContextHeaders(secret, payload), expiresAt: new Date(exp * 1000).toISOString() }
    },
  )
}
