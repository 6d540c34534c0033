import swagger from '@fastify/swagger'
import { limits } from '@toolplane/model'
import fastify, { type FastifyBaseLogger, type FastifyRequest } from 'fastify'
import {
  jsonSchemaTransform,
  jsonSchemaTransformObject,
  serializerCompiler,
  validatorCompiler,
} from 'fastify-type-provider-zod'
import { serveConsole } from './console/serve-console.ts'
import type { Context } from './context.ts'
import { endpoints } from './endpoints.ts'
import type { Api } from './http/api.ts'
import { createAuthenticator } from './http/authenticate.ts'
import { budgetBodies } from './http/body-budget.ts'
import { closePromptly } from './http/close-promptly.ts'
import { acceptIdempotencyKeys } from './http/idempotency.ts'
import { acceptJson } from './http/json-body.ts'
import { acceptJsonLines } from './http/json-lines-body.ts'
import { acceptManifests } from './http/manifest-body.ts'
import { maskAnswers } from './http/mask-answers.ts'
import { observeRequests } from './http/observe-requests.ts'
import { ApiProblem, notFound, sendConnectionProblem, sendProblem } from './http/problems.ts'
import { createRequestRates } from './http/request-rate.ts'
import { Rights } from './http/rights.ts'
import { serveClientDocuments } from './links/client-document.ts'

function admit({ principal: { actor }, rights, routeOptions }: FastifyRequest): void {
  const { openTo } = routeOptions.config
  if (rights.blocked()) throw new ApiProblem(403, 'forbidden', `${actor} is blocked`)
  if (openTo === 'anyone signed in') return
  if (rights.held().size === 0) {
    const detail = `${actor} has no role, by a RoleGrant, a ClusterRoleGrant or TOOLPLANE_ADMINS`
    throw new ApiProblem(403, 'forbidden', detail)
  }
  if (!openTo) rights.require('admin')
}

export async function createApi(context: Context, prepared: () => boolean): Promise<Api> {
  const app: Api = fastify({
    loggerInstance: context.log.child({}, { level: 'warn' }) as FastifyBaseLogger,
    bodyLimit: limits.requestBytes,
    requestTimeout: limits.requestSeconds * 1000,
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: sendProblem,
    clientErrorHandler: sendConnectionProblem,
  })
  app
    .setValidatorCompiler(validatorCompiler)
    .setSerializerCompiler(serializerCompiler)
    .setErrorHandler(sendProblem)
  app.setNotFoundHandler(async ({ method, url }) => {
    throw notFound(`${method} ${url.split('?')[0]}`)
  })
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Toolplane', version: '1' },
      components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer', bearerFormat: 'JWT' } } },
      security: [{ bearer: [] }],
    },
    transform: jsonSchemaTransform,
    transformObject: jsonSchemaTransformObject,
  })
  closePromptly(app)
  const { countCaller, countAddress } = createRequestRates()
  app.get('/openapi.json', { schema: { hide: true } }, async ({ ip }) => {
    await countAddress(ip)
    return app.swagger()
  })
  serveClientDocuments(app, context.settings)
  await app.register(serveConsole, { settings: context.settings, countAddress })

  const authenticate = createAuthenticator(context.settings, context.follower.world)
  await app.register(async (api: Api) => {
    observeRequests(api, context)
    // Before the body is read, so that a stranger cannot make the service parse anything.
    api.addHook('onRequest', async (request) => {
      if (!prepared())
        throw new ApiProblem(503, 'unavailable', 'the route service has not reached Postgres yet')
      const principal = await authenticate(request.headers.authorization).catch(async (error) => {
        if (error instanceof ApiProblem && error.problem.status === 401) await countAddress(request.ip)
        throw error
      })
      request.principal = { ...principal, traceparent: request.step.traceparent }
      // Toolplane's own writers carry every tenant's changes, revocations among them.
      if (principal.caller) await countCaller(principal.actor)
      // Another replica may have revoked a role a moment ago.
      if (!request.principal.administrator) await context.follower.catchUp()
      request.rights = new Rights(request.principal, context.follower.world)
      admit(request)
    })
    maskAnswers(api)
    acceptIdempotencyKeys(api)
    budgetBodies(api)
    acceptJson(api)
    acceptJsonLines(api, context.follower.world)
    acceptManifests(api)
    for (const register of endpoints) register(api, context)
  })
  return app
}
