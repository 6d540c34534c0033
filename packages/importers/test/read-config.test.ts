import { checkDocuments } from '@toolplane/manifests'
import { limits } from '@toolplane/model'
import { expect, test } from 'vitest'
import { readConfig } from '../src/read-config.ts'
import { readTargetList } from '../src/read-target-list.ts'
import { routeManifests } from '../src/route-manifests.ts'

const url = 'http://docs.example:8000/mcp'
const providerToken = '"Bearer " + default(request.headers["x-caipe-provider-token"], "")'
const headerMode = { mode: 'header', header: 'x-caipe-provider-token' }

const routeTo = (id, target = {}, more = {}) => ({
  matches: [{ path: { pathPrefix: `/mcp/${id}` } }],
  backends: [{ mcp: { targets: [{ name: id, mcp: { host: url }, ...target }] } }],
  ...more,
})
const configOf = (routes, listener = {}, more = {}) => ({
  binds: [{ port: 4000, listeners: [{ routes, ...listener }] }],
  ...more,
})
const only = (...given) => readConfig(configOf([routeTo('docs', ...given)])).targets[0]
const manifestsOf = (target) => routeManifests(target, { namespace: 'default' })

test.each([
  [{ mcp: { host: url } }, url],
  [{ mcp: { host: 'docs.example', port: 8000, path: '/mcp' } }, url],
  [{ mcp: { host: 'docs.example:8000', path: 'mcp' } }, url],
  [{ mcp: { host: 'fd00::1', port: 80, path: '/mcp' } }, 'http://[fd00::1]/mcp'],
  [
    { mcp: { host: 'docs.example', port: 443, path: '/x' }, policies: { backendTLS: {} } },
    'https://docs.example/x',
  ],
  [
    { mcp: { host: 'docs.example', port: 80, path: '/x' }, policies: { backendTLS: {} } },
    'https://docs.example:80/x',
  ],
  [{ mcp: undefined, sse: { host: 'http://docs.example/sse' } }, 'http://docs.example/sse'],
])('reads the address of %j', (target, expected) => {
  expect(only(target)).toMatchObject({ id: 'docs', url: expected, moved: false })
})

test.for([
  [{ mcp: undefined, sse: { host: 'http://docs.example/sse/' } }, 'sse'],
  [{ mcp: { host: 'http://docs.example/sse' } }, 'http'],
])('keeps the transport of %j, which its path does not tell', ([target, transport]) => {
  expect(routeManifests(only(target), { namespace: 'default' })[1].spec).toMatchObject({ transport })
})

test('copies no key, wherever it is written, and says what is missing', () => {
  const set = { 'x-api-key': '"hush"' }
  const { targets } = readConfig(
    configOf([
      routeTo('inline', { policies: { backendAuth: { key: 'hush' } } }),
      routeTo('variable', { policies: { backendAuth: { key: '$hush' } } }),
      routeTo('query', { mcp: { host: `${url}?key=hush` } }),
      routeTo('password', { mcp: { host: 'http://me:hush@docs.example/mcp' } }),
      routeTo('address', { mcp: { host: 'http://docs.example/$hush' } }),
      routeTo(
        'header',
        {},
        { policies: { transformations: { request: { set } }, requestHeaderModifier: { set } } },
      ),
      routeTo('command', { mcp: undefined, stdio: { cmd: 'x', env: { KEY: 'hush' } } }),
    ]),
  )
  expect(JSON.stringify(targets)).not.toContain('hush')
  expect(targets.map(({ problem, notes }) => problem ?? notes[0])).toEqual(
    ['backendAuth', 'backendAuth', 'query', 'password', '$VARIABLE', 'x-api-key', 'neither'].map((word) =>
      expect.stringContaining(word),
    ),
  )
  expect(targets[0].upstreamAuth).toEqual({ mode: 'none' })
})

test('an upstream gets the bearer only if it did before', () => {
  const behindJwt = (...given) =>
    readConfig(configOf([routeTo('docs', ...given)], { policies: { jwtAuth: {} } })).targets[0].upstreamAuth
  expect(behindJwt()).toEqual({ mode: 'none' })
  expect(behindJwt({ policies: { backendAuth: { passthrough: {} } } })).toBeUndefined()
  expect(
    behindJwt({}, { policies: { transformations: { request: { set: { Authorization: providerToken } } } } }),
  ).toEqual(headerMode)
  expect(only().notes).toEqual([expect.stringContaining('trustedUpstreams')])
})

const rules = { rules: ['mcp.tool.name == "read"'] }
test.each([
  ['a tool rule', configOf([routeTo('docs', {}, { policies: { mcpAuthorization: rules } })])],
  ["a target's rule", configOf([routeTo('docs', { policies: { mcpAuthorization: rules } })])],
  [
    'a deny rule',
    configOf([
      routeTo('docs', {}, { policies: { authorization: { rules: [{ allow: 'true' }, { deny: 'x' }] } } }),
    ]),
  ],
  ["a listener's API keys", configOf([routeTo('docs')], { policies: { apiKey: {} } })],
  ["a listener's host name", configOf([routeTo('docs')], { hostname: 'inside.example' })],
  [
    'a header match',
    configOf([routeTo('docs', {}, { matches: [{ path: { pathPrefix: '/mcp/docs' }, headers: [{}] }] })]),
  ],
  [
    'an attached policy',
    configOf([routeTo('docs')], {}, { policies: [{ policy: { mcpAuthorization: rules } }] }),
  ],
  ['a network rule', configOf([routeTo('docs')], {}, { frontendPolicies: { networkAuthorization: rules } })],
  ['an unknown policy', configOf([routeTo('docs', {}, { policies: { fromTheFuture: {} } })])],
  [
    'a rule of the short form',
    { mcp: { targets: [{ name: 'docs', mcp: { host: url } }], policies: { mcpAuthorization: rules } } },
  ],
])('a target under %s exposes no tool', (_, config) => {
  expect(manifestsOf(readConfig(config).targets[0])[0].spec.toolFilter).toEqual({ deny: ['*'] })
})

test('a rule that allows all is no guard', () => {
  const target = only(
    {},
    { policies: { authorization: { rules: [{ allow: 'true' }] }, extAuthz: {}, cors: {} } },
  )
  expect(manifestsOf(target)[0].spec).toEqual({ upstream: { external: { url } } })
})

test('the id is the one in the path, and a target that had no path of its own is marked', () => {
  const [a, b] = ['a', 'b'].map((name) => ({ name, mcp: { host: url } }))
  const { targets, omissions } = readConfig(
    configOf([
      routeTo('Old_Id.2', { name: 'old-id-2' }),
      routeTo('both', {}, { backends: [{ mcp: { targets: [a, b] } }] }),
      routeTo('elsewhere', {}, { matches: [{ path: { pathPrefix: '/tools' } }] }),
      { backends: [{ host: 'web.example:80' }] },
    ]),
  )
  expect(targets.map(({ id, moved }) => `${id} ${moved}`)).toEqual([
    'Old_Id.2 false',
    'a true',
    'b true',
    'elsewhere true',
  ])
  expect(omissions).toMatchObject([{ about: 'route 4' }])
  const { manifests } = checkDocuments(manifestsOf(targets[0]).map((value) => ({ value })))
  expect(manifests[1].object.spec).toEqual({ serverId: 'Old_Id.2' })
})

test('an id that is given twice is one target, unless the two differ', () => {
  const routes = [
    routeTo('constructor'),
    routeTo('constructor'),
    routeTo('x'),
    routeTo('x', { mcp: { host: `${url}2` } }),
  ]
  expect(readConfig(configOf(routes)).targets.map((target) => [target.id, target.url])).toEqual([
    ['constructor', url],
    ['x', undefined],
  ])
})

test('reads a dump, whose routes refer to their backends', () => {
  const route = (id, more) => ({
    key: id,
    matches: [{ path: { pathPrefix: `/mcp/${id}` } }],
    backends: [{ weight: 1, backend: `/${id}` }],
    ...more,
  })
  const backendsOf = (id, inlinePolicies?) => [
    {
      backend: {
        mcp: {
          name: id,
          namespace: '',
          target: { targets: [{ name: id, mcp: { backend: { backend: `/mcp/${id}` }, path: '/mcp' } }] },
        },
      },
    },
    { backend: { host: { name: `mcp/${id}`, namespace: '', target: 'docs.example:8000' } }, inlinePolicies },
  ]
  const moving = [
    { transformation: { request: { set: [['authorization', providerToken]] }, response: {} } },
    { authorization: { rules: { allow: ['true'] } } },
  ]
  const { targets } = readConfig({
    binds: [
      {
        listeners: {
          l: {
            hostname: '',
            routes: {
              a: route('a', { inlinePolicies: moving }),
              b: route('b', { inlinePolicies: [{ mcpAuthorization: rules }] }),
            },
          },
        },
      },
    ],
    routes: { httpMesh: {} },
    policies: [{ policy: { traffic: { phase: 'gateway', jwtAuth: {} } } }],
    backends: [...backendsOf('a'), ...backendsOf('b', [{ backendTLS: { systemRoots: true } }])],
  })
  expect(targets).toMatchObject([
    { id: 'a', url, upstreamAuth: headerMode, guarded: false, notes: [] },
    { id: 'b', url: 'https://docs.example:8000/mcp', upstreamAuth: { mode: 'none' }, guarded: true },
  ])
})

test.each([
  [{}, 'not a config'],
  [configOf('x'), 'binds[0].listeners[0].routes'],
  [configOf([routeTo('docs', {}, { policy: {} })]), 'routes[0]: does not take policy'],
  [configOf([routeTo('docs')], { policy: {} }), 'listeners[0]: does not take policy'],
  [configOf(Array.from({ length: limits.discoveredTargets + 1 }, () => routeTo('docs'))), 'more than 10000'],
])('refuses a config that it cannot read (%#)', (config, message) => {
  expect(() => readConfig(config)).toThrow(message)
})

test('a target with a field that is not known is set aside', () => {
  expect(only({ policy: { mcpAuthorization: rules } }).url).toBeUndefined()
})

test("CAIPE's list moves the provider token for the targets that CAIPE does", () => {
  const entry = (id, ...credential_sources) => ({ id, target_endpoint: url, credential_sources })
  const { targets } = readTargetList({
    targets: [
      entry('named', { target: 'header', name: 'X-CAIPE-Provider-Token' }),
      entry('jira', { target: 'env', name: 'TOKEN' }),
      entry('github'),
      entry('other', { target: 'header', name: 'X-Key' }),
    ],
  })
  expect(targets.map(({ upstreamAuth }) => upstreamAuth.mode)).toEqual(['header', 'header', 'none', 'none'])
})
