import fc from 'fast-check'
import { expect, test } from 'vitest'
import { manifest } from '../../../test/support/manifests.ts'
import { atOnce, deriveScope, keyOf, scopesOf, tupleId, World } from '../src/index.ts'
import { worldWithDefaults, write } from './write.ts'

const one = fc.constantFrom
const routeKey = one('default/a', 'default/b', 'mcp/a')
const gatewayKey = one('tool-gateway/g', 'tool-gateway/h')
const anyManifest = fc.oneof(
  fc
    .tuple(
      routeKey,
      one({ external: { url: 'http://x.example/' } }, { toolServerRef: { name: 's', namespace: 'default' } }),
      one(undefined, { name: 'h', namespace: 'tool-gateway' }),
    )
    .map(([key, upstream, toolGatewayRef]) => manifest('ToolRoute', key, { upstream, toolGatewayRef })),
  fc.tuple(routeKey, one('a', 'b', 'c')).map(([key, serverId]) => manifest('RoutePolicy', key, { serverId })),
  one(1, 2).map((port) => manifest('ToolServer', 's', { image: 'i', port })),
  gatewayKey.map((key) => manifest('ToolGateway', key)),
  fc
    .tuple(gatewayKey, one({ auth: { mode: 'none' } }, { allowedNamespaces: ['mcp'] }))
    .map(([key, spec]) => manifest('GatewayPolicy', key, spec)),
  fc
    .tuple(one('g', 'h'), one('a', 'b'))
    .map(([name, route]) => manifest('ToolGrant', name, { route, subjects: [`user:${name}`] })),
  one('x', 'y').map((agent) => manifest('AgentGrant', 'u', { agent, subjects: ['user:u'] })),
)

const tuplesByScope = (world, effect) =>
  [...scopesOf(effect)].map(([id, scope]) => [id, deriveScope(world, scope).tuples.map(tupleId).sort()])

const stateOf = (world) => [
  world.revision,
  ['', 'default', 'mcp'].map(world.changedAt),
  new Map(tuplesByScope(world, world.asOneEffect())),
]

test('following effects gives the same route tables and tuples as starting afresh, and leaves a copy as it was', () => {
  const step = fc.tuple(anyManifest, one('put', 'put', 'put', 'delete'))
  const history = fc.array(
    fc.uniqueArray(step, {
      minLength: 1,
      maxLength: 3,
      selector: ([{ kind, metadata }]) => kind + keyOf(metadata),
    }),
    { minLength: 10, maxLength: 30 },
  )
  fc.assert(
    fc.property(history, (revisions) => {
      const world = worldWithDefaults()
      const tuples = new Map()
      const digests = new Map()
      for (const steps of revisions) {
        const puts = steps.flatMap(([value, action]) => (action === 'put' ? { value } : []))
        const deletions = steps.flatMap(([{ kind, metadata }, action]) =>
          action === 'delete' ? { kind, namespace: '', ...metadata } : [],
        )
        const [copy, earlier] = [atOnce(world.copy()), stateOf(world)]
        const effect = write(world, puts, deletions)
        expect(stateOf(copy)).toEqual(earlier)
        for (const [id, held] of tuplesByScope(world, effect))
          held.length > 0 ? tuples.set(id, held) : tuples.delete(id)
        for (const gateway of effect.gateways) digests.set(gateway, world.routeTable(gateway).digest)

        const fresh = World.of(world.revision, world.objects.everything())
        expect(tuples).toEqual(new Map(tuplesByScope(fresh, fresh.asOneEffect())))
        for (const [gateway, digest] of digests) expect(digest).toBe(fresh.routeTable(gateway).digest)
        const ids = fresh.objects
          .all('ToolRoute')
          .flatMap((route) => fresh.route(keyOf(route)).served?.config.serverId ?? [])
        expect(new Set(ids).size).toBe(ids.length)
      }
    }),
    { seed: 3, numRuns: 150 },
  )
})

test('a route keeps its default gateway when that is deleted, rather than moving to one that may be open', () => {
  const world = worldWithDefaults()
  const put = (...args) => write(world, [{ value: manifest(...args) }])
  put('ToolRoute', 'r', { upstream: { external: { url: 'http://x.example/' } } })
  put('ToolGateway', 'tool-gateway/z-first')
  put('ToolGateway', 'tool-gateway/a-second')
  expect(world.route('default/r').served.gateway.key).toBe('tool-gateway/z-first')
  write(world, [], [{ kind: 'ToolGateway', namespace: 'tool-gateway', name: 'z-first' }])
  expect(world.route('default/r').refusal.reason).toBe('GatewayNotFound')
})
