import type { IncomingMessage, Server, ServerResponse } from 'node:http'
import { problem } from '@toolplane/api'
import type { FastifyBaseLogger, FastifyInstance } from 'fastify'
import type { ZodTypeProvider } from 'fastify-type-provider-zod'
import type { Principal } from './authenticate.ts'
import type { Rights } from './rights.ts'

export type Api = FastifyInstance<Server, IncomingMessage, ServerResponse, FastifyBaseLogger, ZodTypeProvider>

declare module 'fastify' {
  interface FastifyRequest {
    principal: Principal
    rights: Rights
  }
  interface FastifyContextConfig {
    /** Who may call the endpoint. Without it, cluster admins alone; with it, the endpoint checks `rights` itself. */
    openTo?: 'anyone signed in' | 'role holders'
    /** Its answer is a URL that must reach the browser whole, and holds no route's key. */
    unmasked?: true
  }
}

const problemAnswer = {
  description: 'A problem document.',
  content: { 'application/problem+json': { schema: problem } },
}

/** Every endpoint's other answers, for its `response` schema. */
export const problems = { '4xx': problemAnswer, '5xx': problemAnswer }

/** The `config` of an endpoint that takes no role. */
export const forAnyone = { openTo: 'anyone signed in' } as const

/** The `config` of an endpoint that checks `rights` itself. */
export const forRoleHolders = { openTo: 'role holders' } as const
