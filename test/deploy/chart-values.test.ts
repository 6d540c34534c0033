import { nameFor } from '@toolplane/importers'
import { clusterLocalHosts, hostListed, hostOf } from '@toolplane/model'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { render, withIssuer, withTargets } from '../support/chart.ts'
import { expectAgentsConfig, expectPublishersObjects } from '../support/chart-output.ts'

const of = fc.constantFrom
const joined = (...parts) => fc.tuple(...parts).map((texts) => texts.join(''))
const some = (item, maxLength = 3) => fc.array(item, { maxLength })
const record = (fields, requiredKeys = []) => fc.record(fields, { requiredKeys, noNullPrototype: true })

// What a template, JSON, YAML, CEL, the proxy or the generator might take for its own.
const tricky = of(
  ...`{{.issuer}} {{fail}} }} $HOME $1 $host %s " ' \\ \\u0024 # & <a> , : null 010 ZZ-server 60003`.split(
    ' ',
  ),
)
const word = joined(tricky, fc.stringMatching(/^[!-~]{0,3}$/), fc.oneof(of(''), tricky))
const sentence = fc.oneof(word, of('<no value>', 'a: b', '{{ .name }}'))

const scheme = of('http', 'https')
const port = fc.oneof(of(80, 443, 60003), fc.integer({ min: 1, max: 65535 }))
const hostName = joined(
  of('a', 'Docs', 'zz', 'a_b', '0x1', 'ab.c'),
  of('.tools.svc', '.team-a.svc.cluster.local', '.Example.ORG', '.example.com', '.1corp'),
  of('', '', '.'),
)
const origin = joined(scheme, of('://'), hostName, of('', '', ':80', ':443', ':8443'))
const header = of('X-Api-Key', 'x-wiki-login', 'a-zz-token', 'Z-Last', 'X-CAIPE-Provider-Token')

const target = (host) =>
  record(
    {
      id: fc.oneof(
        fc.stringMatching(/^[A-Za-z0-9][A-Za-z0-9._-]{0,70}$/),
        of('docs', '123', 'true', 'zz-name'),
      ),
      host,
      port,
      scheme,
      path: joined(of('', '/', '/mcp', '/V1/sse', '/sse/', '/a.b/~c'), of('', '?a=$HOME&b=$1', '?to=/sse')),
      protocol: of('SSE', 'StreamableHTTP'),
      forwardToken: of(false),
      forwardHeaders: some(header),
      providerTokenAuth: fc.boolean(),
      credential_sources: some(
        record({ kind: of('caller_token', 'secret_ref'), target: of('header', 'env'), name: header }, [
          'kind',
          'target',
        ]),
        1,
      ),
    },
    ['id', 'host', 'port'],
  )

const words = fc.array(word, { minLength: 1, maxLength: 2 })
const tokenRules = {
  clientIds: words,
  requiredClaims: fc.dictionary(word, words, { minKeys: 1, maxKeys: 2, noNullPrototype: true }),
}
const furtherIssuer = (name) =>
  record(
    {
      name: of(name),
      issuer: origin.map((text) => `${text}/${name}`),
      jwksUrl: joined(of('https://keys.example.com', 'http://Keys.example.org:81'), of('/a', '/$b?c')),
      audiences: words,
      groupsClaim: word,
      ...tokenRules,
    },
    ['name', 'issuer', 'jwksUrl', 'audiences'],
  )

const auth = record(
  {
    mode: of('jwt', 'optional', 'none'),
    issuer: joined(origin, of('', '/', '/{{.mode}}', '/"$a"', '/<b>&')),
    jwksUrl: joined(origin, of('', '/', '/Keys', "/a'b/$c", '/%7Ekeys/?v=$1&w=/../')),
    audiences: fc.array(word, { minLength: 1, maxLength: 3 }),
    ...tokenRules,
    issuers: fc.tuple(furtherIssuer('one'), furtherIssuer('zz-further')),
    identityClaim: fc.oneof(word, of('sub', 'groups', null)),
    groupsClaim: fc.oneof(word, of('sub', 'groups', null)),
  },
  ['issuer', 'jwksUrl'],
)

const policy = {
  agentContext: of('required', 'optional'),
  refusalStatus: of(403, 200),
  agentClients: fc.dictionary(word, sentence, { maxKeys: 3, noNullPrototype: true }),
  corsOrigins: some(origin.map((text) => new URL(text).origin)),
  callerHeaders: some(header.map((name) => ({ name }))),
  trustedUpstreams: some(
    of('*', '*.example.org', '?.*', '*.svc', 'a?.c.*', 'docs.example.com', '192.0.2.7', '192.*'),
  ),
}

function valuesFor(routingMode) {
  const isStatic = routingMode === 'static'
  const host = isStatic ? fc.oneof(hostName, hostName, of('192.0.2.7', '192.0.2.70')) : hostName
  const targets = fc.uniqueArray(target(host), { maxLength: 6, selector: ({ id }) => id })
  const own = record({
    ...policy,
    publicUrl: joined(origin, of('', '/')),
    signIn: record({
      scopes: fc.array(of('openid', 'api://a/b.c', '<a>&{{b}}'), { minLength: 1, maxLength: 3 }),
    }),
  })
  return fc.tuple(auth, own, targets).map(([auth, policy, targets]) => ({
    auth,
    gateway: { policy },
    ...withTargets(targets, { routingMode }),
  }))
}

/** The manifests say what the values said, so the two outputs cannot agree on text that was changed. */
function expectValuesKept({ access, routes }, { auth, gateway: { policy }, global }) {
  const given = Object.entries(auth).filter(([, value]) => value !== null)
  if (auth.mode !== 'none') expect(access.auth).toMatchObject(Object.fromEntries(given))
  expect(access.agentClients).toEqual(policy.agentClients ?? {})
  expect(routes).toHaveLength(global.agentgateway.extraMcpTargets.length)
  for (const { id, scheme = 'http', host, port, path, protocol, forwardToken } of global.agentgateway
    .extraMcpTargets) {
    const route = routes.find(({ serverId }) => serverId === id)
    const url = new URL(`${scheme}://${host}:${port}${path || (protocol === 'SSE' ? '/sse' : '/mcp')}`).href
    const trusted = hostListed(policy.trustedUpstreams ?? clusterLocalHosts, hostOf(url))
    const forwardBearer = !route.bearerFrom && (forwardToken ?? trusted)
    expect(route).toMatchObject({ name: nameFor(id), upstream: { url }, forwardBearer })
    if (protocol) expect(route.upstream.transport).toBe(protocol === 'SSE' ? 'sse' : 'http')
  }
}

const expectations = { static: expectAgentsConfig, 'gateway-api': expectPublishersObjects }

test.for(Object.keys(expectations))('in %s mode, any values give what the services would', (routingMode) =>
  fc.assert(
    fc.asyncProperty(valuesFor(routingMode), async (values) => {
      const release = await render(values)
      expectValuesKept(release.routeTable(), values)
      expectations[routingMode](release)
    }),
    { seed: 8, numRuns: 20, endOnFailure: true },
  ),
)

const oddHost = joined(
  of('', 'a.', '1.', '1.2.3.', 'a..'),
  of('a', '4', '04', '256', '0x7f', '0xg', 'a/b', 'a:1', 'é', 'a?b', ''),
)
const oddPath = joined(
  of('/a', '/.', '/..', '/%2E', '/.a', '//', '/a"b', '/{a}', '/a^b'),
  of('', '/b', '?', "?'", '?a', '#a'),
)

test('a URL that the route service would spell another way stops the install, and any other is served', async () => {
  const odd = fc.oneof(
    oddHost.map((host) => ({ ...withIssuer, ...withTargets([{ id: 'a', host, port: 80 }]) })),
    oddPath.map((path) => ({
      auth: { ...withIssuer.auth, jwksUrl: `https://idp.example.com${path}` },
      ...withTargets([{ id: 'a', host: 'a.tools.svc', port: 80 }], { routingMode: 'gateway-api' }),
    })),
  )
  const outcomes = new Set()
  await fc.assert(
    fc.asyncProperty(odd, async (values) => {
      const release = await render(values).catch(({ stderr }) => {
        expect(stderr).toMatch(/target a: host must be a host name|auth\.jwksUrl must be spelt plainly/)
      })
      outcomes.add(release ? 'served' : 'stopped')
      if (release) expectations[values.global.agentgateway.routingMode ?? 'static'](release)
    }),
    { seed: 8, numRuns: 30, endOnFailure: true },
  )
  expect(outcomes).toEqual(new Set(['served', 'stopped']))
})
