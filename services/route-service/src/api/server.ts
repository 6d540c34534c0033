import swagger from '@fastify/swagger'
import { limits } from '@toolplane/model'
import fastify, { type FastifyBaseLogger } from 'fastify'
import {
  jsonSchemaTransform,
  jsonSchemaTransformObject,
  serializerCompiler,
  validatorCompiler,
} from 'fastify-type-provider-zod'
import type { Context } from '../context.ts'
import type { Api } from './api.ts'
import { createAuthenticator } from './authenticate.ts'
import { endpoints } from './endpoints.ts'
import { acceptManifests } from './manifest-body.ts'
import { ApiProblem, notFound, sendProblem } from './problems.ts'

export async function createApi(context: Context, prepared: () => boolean): Promise<Api> {
  const app: Api = fastify({
    loggerInstance: context.log.child({}, { level: 'warn' }) as FastifyBaseLogger,
    bodyLimit: limits.requestBytes,
    requestTimeout: 60_000,
    routerOptions: { maxParamLength: 1024 },
    frameworkErrors: sendProblem,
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
  app.get('/openapi.json', { schema: { hide: true } }, async () => app.swagger())

  const authenticate = createAuthenticator(context.settings, context.follower.world)
  await app.register(async (api: Api) => {
    // Before the body is read, so that a stranger cannot make the service parse anything.
    api.addHook('onRequest', async (request) => {
      if (!prepared())
        throw new ApiProblem(503, 'unavailable', 'the route service has not reached Postgres yet')
      request.principal = await authenticate(request.headers.authorization)
      if (!request.principal.administrator && !request.routeOptions.config.openTo) {
        throw new ApiProblem(403, 'forbidden', `${request.principal.actor} is not listed in TOOLPLANE_ADMINS`)
      }
    })
    acceptManifests(api)
    for (const register of endpoints) register(api, context)
  })
  return app
}
