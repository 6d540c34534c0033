import { type HealthCheck, health } from '@toolplane/api'
import { failed, passed, unchecked } from '@toolplane/api/health-checks'
import { keyOf, splitKey } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { proxyShortfalls } from '../rollout/proxy-shortfalls.ts'
import { credentialProblem } from '../rollout/route-status.ts'
import { checkBroker } from './check-broker.ts'
import { checkCatalog } from './check-catalog.ts'
import { checkPolicies } from './check-policies.ts'
import { checkDependencies } from './dependencies.ts'
import { checkWebhooks } from './webhooks.ts'

function checkGateway({ follower, rollout }: Context, key: string): HealthCheck {
  const name = `gateway ${key}`
  const { refusal } = follower.world.gateway(key)
  if (refusal) return failed(name, refusal.message, 'Correct the ToolGateway or its GatewayPolicy.')
  const replicas = rollout.gateways.live(key)
  if (replicas.length === 0)
    return failed(
      name,
      'no replica reports',
      'Start its proxy and, beside it, `toolplane serve gateway-agent`.',
    )
  const failing = replicas.find(({ problem, serving }) => problem || !serving)
  if (!failing) return passed(name, `${replicas.length} serving`)
  const detail = `${failing.replica}: ${failing.problem ?? 'its proxy serves no config'}`
  return failed(
    name,
    detail,
    'See that the proxy and the config publisher run; the log of that gateway agent has more.',
  )
}

function checkRoute({ follower, rollout }: Context, key: string): HealthCheck {
  const state = follower.world.route(key)
  if (!state)
    return failed('route', `ToolRoute ${key} does not exist`, '`toolplane get routes` lists those that do.')
  const unusable = state.served && credentialProblem(rollout, state.served, state.since)
  if (unusable)
    return failed(
      'route',
      `${unusable.message} (${unusable.reason})`,
      "Give the gateway that credential, or replace it. In dev, repeat the route's whole `toolplane add` command, with --replace.",
    )
  if (!state.refusal) return passed('route', `${key} is accepted`)
  return failed(
    'route',
    `${state.refusal.message} (${state.refusal.reason})`,
    'Correct the manifest, and apply it again.',
  )
}

const noToolsetServer = failed(
  'toolset-server',
  'there is a Toolset, and no toolset-server has a lease',
  'Start `toolplane serve toolset-server`; if it runs, its log says what NATS refuses.',
)

export function healthEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'checkHealth',
    summary: 'Check each dependency and service now',
    querystring: z.strictObject({
      route: z
        .string()
        .regex(/^[^/]+\/[^/]+$/, 'must be NAMESPACE/NAME')
        .optional()
        .describe('Check this route, and of the gateways only its own.'),
    }),
    response: { 200: health, ...problems },
  }
  api.get('/v1/health', { schema, config: forRoleHolders }, async ({ query: { route }, rights }) => {
    if (route) rights.require('viewer', splitKey(route).namespace)
    const { checks, postgresUp, natsUp } = await checkDependencies(context)
    const { world } = context.follower
    const gateways = route
      ? [world.route(route)?.served?.gateway.key ?? []].flat()
      : world.objects
          .all('ToolGateway')
          .flatMap((gateway) => (rights.can('viewer', gateway.namespace) ? keyOf(gateway) : []))
    const served = route ? world.route(route)?.served : undefined
    for (const key of gateways.sort()) {
      checks.push(
        natsUp ? checkGateway(context, key) : unchecked(`gateway ${key}`, 'is heard of only over NATS'),
      )
      // Many servers never meet these, so they are not called broken.
      const shortfalls = proxyShortfalls(context.rollout.gateways.live(key), served)
      if (shortfalls.length > 0) checks.push(unchecked(`proxy of ${key}`, shortfalls.join('; ')))
    }
    const hasToolset = !route && world.objects.all('Toolset').some((one) => rights.knowsToolset(keyOf(one)))
    // Only a syncer tells of them.
    const heard = checks.some(({ name, state }) => name === 'syncer' && state === 'ok')
    if (hasToolset && heard && !context.rollout.sync?.toolsetServers?.length) checks.push(noToolsetServer)
    const linking = route
      ? served?.config.oauth
      : world.objects
          .all('RoutePolicy')
          .some((one) => one.spec?.upstreamAuth?.mode === 'oauth' && rights.can('viewer', one.namespace))
    if (linking && natsUp) checks.push(await checkBroker(context))
    if (route) checks.push(checkRoute(context, route))
    if (served) checks.push(await checkCatalog(context, served))
    if (!route && postgresUp && rights.can('viewer')) checks.push(...(await checkWebhooks(context)))
    const wanted = (key: string) => (route ? key === route : rights.can('viewer', splitKey(key).namespace))
    checks.push(...(await inSteps(checkPolicies(context, wanted))))
    return { checks }
  })
}
