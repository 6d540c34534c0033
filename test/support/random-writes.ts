import { rootCertificates } from 'node:tls'
import fc from 'fast-check'

export const now = Date.UTC(2027, 0, 1)
export const hours = (count) => now + count * 3_600_000

export const gateways = ['tool-gateway/one', 'tool-gateway/two']
export const routes = ['a/docs', 'b/code']
export const issuers = ['https://idp.example.com', 'https://other.example.com']
export const keySets = ['https://keys.example.com/one', 'https://keys.example.com/two']
export const audiences = ['tools', 'more-tools']
export const origins = ['https://app.example.com', 'https://page.example.com']
export const hosts = ['docs.example.com', 'code.example.com', 'localhost']
export const headers = ['x-tenant', 'x-docs-token']
export const clients = ['bot-client', 'aide-client']
export const agents = ['bot', 'aide']
export const knownTools = ['get_a', 'get_b', 'put_a']

const one = fc.constantFrom
const some = (items, minLength = 1) => fc.subarray(items, { minLength, maxLength: 2 })
const perhaps = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 })
const few = (arbitrary) => fc.array(arbitrary, { minLength: 1, maxLength: 2 })

const members = ['user:ann', 'user:bob', 'service_account:bot-client', 'user@other:ann']
const signedIn = [...members, 'user:*', 'team:t', 'group:dev', 'group:ops', 'group@other:dev']
const agentSubjects = agents.map((agent) => `agent:${agent}`)
const entries = some([...knownTools, 'get_z', 'get_*', 'get_?', '*_a', '*'])
const expiresAt = perhaps(one(-1, 1, 3).map((count) => new Date(hours(count)).toISOString()))
const rules = one(
  ...[['/a'], ['/a/b'], ['/a/b', '/c']].map((under) => ({ path: { under } })),
  { path: { oneOf: ['/a/*'] } },
  { path: { under: ['/a'] }, limit: { max: 5 } },
  { limit: { max: 5 } },
  { limit: { max: 9 } },
)
const namespaces = some(['a', 'b'])
const reason = perhaps(one('why not'))
const url = one(...hosts).map((host) => `https://${host}/mcp`)
const pods = {
  env: one([{ name: 'A' }]),
  envFrom: one([{}]),
  commonMetadata: one({ labels: { a: 'b' } }),
  podMetadata: one({ labels: { a: 'b' } }),
}
const role = { subjects: some(signedIn), role: one('viewer', 'editor', 'admin') }

const rateLimit = fc.record(
  { calls: one(1, 2, 4), per: one('1s', '2s', '3s'), tools: entries, by: one('caller', 'agent') },
  { requiredKeys: ['calls', 'per'] },
)
const rateLimits = perhaps(fc.array(rateLimit, { maxLength: 2 }))

const credential = { name: 'key', file: 'key', namespaces: ['a'], hosts: [hosts[0]] }
const credentials = [credential, { ...credential, name: 'cert', type: 'clientCertificate' }]
const allowance = { namespaces: ['a', 'b'], hosts: [hosts[0]] }
const callersAccounts = {
  tokenExchange: {
    client: { id: 'gateway', secret: { file: 'client' } },
    audiences: [{ name: 'docs', ...allowance }],
  },
  authorizationServers: [{ name: 'docs', issuer: issuers[1], ...allowance }],
}
const allowanceAt = (path) => ({
  [`${path}.namespaces`]: namespaces,
  [`${path}.hosts`]: some(hosts),
  [`${path}.scopes`]: perhaps(some(['read', 'write'])),
  [`${path}.allowInsecure`]: fc.boolean(),
})
const issuerAt = (path) => ({
  [`${path}.issuer`]: perhaps(one(...issuers)),
  [`${path}.audiences`]: perhaps(some(audiences)),
  [`${path}.clientIds`]: perhaps(some(clients)),
  [`${path}.requiredClaims`]: perhaps(some(['ann', 'bob']).map((names) => ({ preferred_username: names }))),
  [`${path}.jwksUrl`]: perhaps(one(...keySets)),
  [`${path}.identityClaim`]: perhaps(one('sub', 'preferred_username')),
  [`${path}.groupsClaim`]: perhaps(one('groups', 'roles')),
})
const otherIssuer = { name: 'other', issuer: issuers[1], audiences: [audiences[0]] }
const policy = {
  'tokenExchange.grant': perhaps(one('token-exchange', 'on-behalf-of')),
  'tokenExchange.tokenUrl': perhaps(one(`${issuers[0]}/token`)),
  'tokenExchange.client': one('gateway', 'other').map((id) => ({ id, secret: { name: 'client' } })),
  'tokenExchange.audiences.0.name': one('docs', audiences[1]),
  ...allowanceAt('tokenExchange.audiences.0'),
  'authorizationServers.0.name': one('docs', 'code'),
  'authorizationServers.0.issuer': one(...issuers),
  'authorizationServers.0.client': perhaps(one({ id: 'registered' })),
  ...allowanceAt('authorizationServers.0'),
  'auth.mode': perhaps(one('jwt', 'optional', 'none')),
  ...issuerAt('auth'),
  ...issuerAt('auth.issuers.0'),
  'auth.issuers.0.name': one('other', 'another'),
  'auth.issuers.0.ca': perhaps(one('-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----')),
  'auth.issuers.0.inCluster': fc.boolean(),
  agentContext: perhaps(one('required', 'optional')),
  agentClients: perhaps(
    fc.dictionary(one(...clients, `client@other:${clients[0]}`), one(...agents), { noNullPrototype: true }),
  ),
  routingMode: perhaps(one('static', 'gateway-api')),
  allowedNamespaces: perhaps(namespaces),
  allowedUpstreams: perhaps(one(['localhost'])),
  trustedUpstreams: perhaps(some(hosts)),
  publicUrl: perhaps(one('https://tools.example.com')),
  signIn: perhaps(one({ scopes: ['mcp'], clientId: 'desktop' })),
  refusalStatus: perhaps(one(403, 200)),
  corsOrigins: perhaps(some(origins)),
  callerHeaders: perhaps(few(fc.record({ name: one(...headers), namespaces: perhaps(namespaces) }))),
  rateLimits,
  'credentials.0.name': one('key', 'other-key'),
  'credentials.0.type': perhaps(one('token', 'clientCertificate', 'ca')),
  'credentials.0.file': perhaps(one('key', 'other-key')),
  'credentials.0.secret': perhaps(one({ name: 'key' })),
  'credentials.0.namespaces': namespaces,
  'credentials.0.hosts': some(hosts),
  'credentials.0.header': perhaps(one('X-Key')),
  'credentials.0.prefix': perhaps(one('Token ')),
  'credentials.0.queryParameter': perhaps(one('key')),
  'credentials.0.allowInsecure': fc.boolean(),
}

/** For each kind: its objects, the spec that a new one starts from, how often it is written, and each field's values. */
export const writable = {
  GatewayDefaults: {
    keys: ['installation'],
    spec: {
      auth: { issuer: issuers[0], audiences: [audiences[0]], issuers: [otherIssuer] },
      agentClients: { 'bot-client': 'bot' },
      credentials,
      ...callersAccounts,
    },
    weight: 4,
    fields: policy,
  },
  GatewayPolicy: { keys: gateways, spec: { credentials, ...callersAccounts }, weight: 10, fields: policy },
  ToolGateway: {
    keys: gateways,
    spec: {},
    weight: 1,
    fields: { toolGatewayClassName: one('ours'), guardrails: one([], [{ name: 'pii' }]), ...pods },
  },
  ToolRoute: {
    keys: routes,
    spec: { upstream: { external: { url: `https://${hosts[0]}/mcp` } } },
    weight: 6,
    fields: {
      toolGatewayRef: perhaps(one('one', 'two').map((name) => ({ name, namespace: 'tool-gateway' }))),
      upstream: fc.oneof(
        url.map((url) => ({ external: { url } })),
        one({ toolServerRef: { name: 'server', namespace: 'a' } }),
      ),
      'toolFilter.allow': perhaps(entries),
      'toolFilter.deny': perhaps(entries),
    },
  },
  Toolset: {
    keys: ['a/set', gateways[0]],
    spec: { routes: ['*'] },
    weight: 1,
    fields: {
      toolGatewayRef: perhaps(one('one', 'two').map((name) => ({ name, namespace: 'tool-gateway' }))),
      routes: some(['*/*', 'docs', 'b/*']),
      search: fc.boolean(),
    },
  },
  ToolServer: {
    keys: ['a/server'],
    spec: { image: 'server' },
    weight: 1,
    fields: {
      protocol: one('mcp'),
      transportType: one('http', 'sse'),
      image: one('server', 'other'),
      port: one(8080, 9000),
      path: one('/mcp', '/other'),
      replicas: one(1),
      command: one(['run']),
      args: one(['fast']),
      resources: one({}),
      imagePullSecrets: one([]),
      ...pods,
    },
  },
  RoutePolicy: {
    keys: routes,
    spec: {},
    weight: 5,
    fields: {
      serverId: perhaps(one('shared', 'own')),
      transport: perhaps(one('http', 'sse')),
      upstreamAuth: perhaps(
        fc.oneof(
          one({ mode: 'forward' }, { mode: 'none' }, { mode: 'credential', credential: 'key' }),
          one(...headers).map((header) => ({ mode: 'header', header })),
          one({ mode: 'exchange' }, { mode: 'oauth' }),
        ),
      ),
      forwardHeaders: perhaps(some(headers)),
      tls: perhaps(one({ ca: rootCertificates[0] }, { caCredential: 'key' }, { clientCertificate: 'cert' })),
      pinTools: fc.boolean(),
      rateLimits,
      log: perhaps(one({ arguments: ['path'] }, { outcome: true })),
    },
  },
  ToolGrant: {
    keys: ['a/people', 'a/agents', 'a/more', 'b/people', 'b/agents'],
    spec: (key) => ({
      route: key.startsWith('a/') ? 'docs' : 'code',
      subjects: key.endsWith('agents') ? ['agent:bot'] : ['user:ann', 'group:dev'],
      tools: ['get_*'],
      expiresAt: key.startsWith('b/') ? new Date(hours(3)).toISOString() : undefined,
    }),
    weight: 22,
    fields: {
      subjects: some([...signedIn, 'anonymous', ...agentSubjects]),
      route: one('docs', 'code'),
      tools: perhaps(entries),
      readOnly: perhaps(fc.boolean()),
      arguments: perhaps(rules),
      prompts: perhaps(some(['p*', 'p1', '*2'])),
      resources: perhaps(some(['d://a/*', 'd://a/1', 'd://*'])),
      expiresAt,
      reason,
    },
  },
  RequestPolicy: {
    keys: ['a/ask', 'a/glass', 'b/ask'],
    spec: (key) => ({
      route: key.startsWith('a/') ? 'docs' : 'code',
      tools: ['put_*'],
      requesters: ['team:t'],
      ...(key.endsWith('glass') ? { selfApprove: true } : { approvers: ['user:bob'] }),
      maxDuration: '1h',
    }),
    weight: 4,
    fields: {
      route: one('docs', 'code'),
      tools: entries,
      requesters: some(signedIn),
      approvers: perhaps(some(signedIn)),
      selfApprove: perhaps(fc.boolean()),
      maxDuration: one('30m', '1h', '4h'),
    },
  },
  AgentGrant: {
    keys: ['use', 'more'],
    spec: { agent: 'bot', subjects: ['user:ann'], expiresAt: new Date(hours(1)).toISOString() },
    weight: 6,
    fields: { subjects: some([...signedIn, 'anonymous']), agent: one(...agents), expiresAt, reason },
  },
  Team: {
    keys: ['t'],
    spec: { members: [] },
    weight: 3,
    fields: { members: some([...members, 'group:dev', 'group:ops'], 0) },
  },
  Block: {
    keys: ['out'],
    spec: { subjects: ['user:bob'] },
    weight: 3,
    fields: { subjects: some([...members, ...agentSubjects]), reason },
  },
  RoleGrant: { keys: ['a/role'], spec: { subjects: ['team:t'], role: 'viewer' }, weight: 1, fields: role },
  ClusterRoleGrant: {
    keys: ['role'],
    spec: { subjects: ['group:ops'], role: 'viewer' },
    weight: 1,
    fields: role,
  },
}

/** Sets one field of one object, or deletes the object. */
export const randomEdit = fc.oneof(
  ...Object.entries(writable).flatMap(([kind, { keys, weight, fields }]) => {
    const target = { kind: one(kind), key: one(...keys) }
    const setting = Object.entries(fields).map(([path, value]) =>
      fc.record({ ...target, path: one(path), value }),
    )
    const set = { weight: weight * 8, arbitrary: fc.oneof(...setting) }
    return kind === 'GatewayDefaults' ? [set] : [set, { weight, arbitrary: fc.record(target) }]
  }),
)

/** A request's token, page and agent context, and whether its bridge has the secret for those. */
export const randomCaller = fc.record({
  token: fc.option(
    fc
      .record({
        iss: one(issuers[0], ...issuers, issuers[0]),
        aud: one(
          audiences[0],
          ...audiences,
          audiences[0],
          audiences[0],
          undefined,
          'https://tools.example.com/a/docs/mcp',
        ),
        token_use: one('access'),
        signedBy: one('discovered', 'discovered', 'discovered', ...keySets),
        sub: one('ann', 'bob', 'ann', 'eve', 'bot-client'),
        preferred_username: one('ann', 'bob'),
        azp: one('browser', 'bot-client', ...clients),
        groups: some(['dev', 'ops'], 0),
        roles: some(['dev', 'ops'], 0),
      })
      .map((token) => ({ ...token, client_id: token.azp })),
    { nil: undefined, freq: 10 },
  ),
  origin: one(undefined, undefined, undefined, undefined, undefined, undefined, ...origins),
  signedAgent: one(undefined, undefined, undefined, ...agents),
  secret: fc.boolean(),
})
