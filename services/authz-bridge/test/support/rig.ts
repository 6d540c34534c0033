import { Teardown } from '@toolplane/dev-env/boot/teardown'
import { Bus, indexChannel, leaseChannel, toPieces } from '@toolplane/events'
import { authorizationModel } from '@toolplane/fga/authorization-model'
import { Registry } from 'prom-client'
import { eventually } from '../../../../test/support/eventually.ts'
import { testLog } from '../../../../test/support/log.ts'
import { startTestNats, uniqueName } from '../../../../test/support/servers.ts'
import { authzBridge } from '../../src/index.ts'
import { gatewayOf, httpRequest, routeContext, secret } from './gateway.ts'
import { createStore, startRelay } from './openfga.ts'

export const indexed = (server, fields = {}) => ({
  route: `default/${server}`,
  fingerprint: 'current',
  filter: {},
  entries: { people: [], agents: [] },
  groups: [],
  expiries: [],
  ...fields,
})

/** A bridge on real NATS and OpenFGA. The test plays the syncer, so it chooses when each push happens. */
export async function startRig({ leasing = true, environment = {} } = {}) {
  const teardown = new Teardown()
  const [nats, store, relay] = await Promise.all([
    startTestNats(),
    createStore(authorizationModel()),
    startRelay(),
  ])
  await store.write('toolplane_value:secret holds toolplane_register:installation')
  teardown.keep(nats)
  teardown.keep(relay)
  const bus = new Bus({ NATS_URL: [nats.url], NATS_REPLICAS: 1 }, testLog)
  teardown.add(() => bus.close())

  const routes = new Map()
  const syncer = { leasing, ttlMs: 600_000, session: '', revision: 0, requests: [] }
  async function push(update) {
    for (const [server, route] of update.routes ?? []) routes.set(server, route)
    for (const piece of toPieces({ ...update, revision: ++syncer.revision })) {
      await bus.request(indexChannel('bridge', syncer.session), piece, 30_000)
    }
  }
  bus.subscribe(leaseChannel('bridge'), async (request) => {
    syncer.requests.push(request)
    if (!syncer.leasing) return { ttlMs: 0 }
    if (request.action === 'join') {
      syncer.session = request.session
      await push({ store: { storeId: store.storeId, modelId: store.modelId }, routes: [...routes] })
    }
    return { ttlMs: request.session === syncer.session ? syncer.ttlMs : 0 }
  })

  const metrics = new Registry()
  const bridge = teardown.keep(
    await authzBridge.start(
      {
        EXT_AUTHZ_GRPC_BIND: '127.0.0.1:0',
        NATS_URL: nats.url,
        OPENFGA_URL: relay.url,
        OPENFGA_STORE_NAME: store.name,
        CAIPE_AGENT_CONTEXT_HMAC_SECRET: secret,
        TOOLPLANE_DECISION_DEADLINE_SECONDS: '30',
        ...environment,
      },
      { log: testLog, metrics },
    ),
  )
  const gateway = teardown.keep(gatewayOf(bridge.address))
  await eventually(() => (leasing ? bridge.leased() : !bridge.unready() && !bus.unready()))

  const check = (server, sub, body, { claims, route, ...fields } = {}) =>
    gateway.check(
      httpRequest(body, {
        context: routeContext(server, route),
        metadata: sub ? { 'caipe.auth': { sub, ...claims } } : {},
        ...fields,
      }),
    )

  return {
    ...{ bridge, bus, gateway, metrics, relay, store, syncer, push, check, stop: teardown.stop },
    reason: async (...request) => {
      const { code, message } = await check(...request)
      return code === 0 ? 'allowed' : message
    },
    /** A new route, whose id stands for `$` in the tuples. */
    async route(tuples, fields = {}) {
      const server = uniqueName()
      const all = ['config:current served_as mcp:$', ...tuples]
      await store.write(...all.map((tuple) => tuple.replaceAll('$', server)))
      const agents = tuples.some((tuple) => tuple.endsWith(' user agent:$'))
        ? [[server, { groups: [], expiries: [] }]]
        : []
      if (leasing) await push({ routes: [[server, indexed(server, fields)]], agents })
      return server
    },
  }
}

export type Rig = Awaited<ReturnType<typeof startRig>>
