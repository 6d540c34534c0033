import { copyFile, mkdir, readFile, writeFile } from 'node:fs/promises'
import { dirname, join } from 'node:path'
import { createClient } from '@toolplane/client'
import { loopback } from '@toolplane/dev-env/ports'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { decodeJwt } from 'jose'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { bothWays, type Through, untilCatalogued, ways } from '../support/both-ways.ts'
import { startCluster } from '../support/cluster.ts'
import { toolplane } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { keycloakTimeout, startTestKeycloak } from '../support/keycloak.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { openRawSession, toolCall } from '../support/mcp-client.ts'
import { type Stack, startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

const mapper = (protocolMapper, config) => ({
  name: protocolMapper,
  protocol: 'openid-connect',
  protocolMapper,
  config: { 'access.token.claim': 'true', ...config },
})
const forGateway = mapper('oidc-audience-mapper', { 'included.custom.audience': 'tool-gateway' })
const claiming = (name, value) =>
  mapper('oidc-hardcoded-claim-mapper', { 'claim.name': name, 'claim.value': value })
const person = (username, more) => ({
  username,
  enabled: true,
  firstName: username,
  lastName: 'Sample',
  email: `${username}@example.com`,
  credentials: [{ type: 'password', value: 'password' }],
  ...more,
})
const app = (clientId, ...more) => ({
  clientId,
  publicClient: true,
  directAccessGrantsEnabled: true,
  protocolMappers: [forGateway, ...more],
})
const realm = {
  realm: 'main',
  roles: { realm: [{ name: 'developer' }, { name: 'toolplane' }] },
  users: [
    person('alice', { id: 'alice', realmRoles: ['developer'] }),
    person('mallory', { realmRoles: ['toolplane'] }),
  ],
  clients: [
    app('app'),
    app('posing', claiming('sub', 'system:serviceaccount:toolplane:nightly')),
    app('service_account@cluster:toolplane/reviewer'),
    {
      clientId: 'toolplane/nightly',
      secret: 'secret',
      serviceAccountsEnabled: true,
      protocolMappers: [forGateway],
    },
  ],
}

const clusterIssuer = { name: 'cluster', issuer: 'https://kubernetes.default.svc' }
const inCluster = { ...clusterIssuer, inCluster: true, groupsClaim: 'kubernetes.io.namespace' }

let stack: Stack
let through: Through
let keycloak
let cluster
let github
let gitlab
let directory: string

const podToken = async (account, audience = 'tool-gateway', namespace = 'toolplane') =>
  (await cluster.kubectl(['create', 'token', account, '-n', namespace, '--audience', audience])).trim()
const signIn = (username, client_id = 'app') =>
  keycloak.token({ grant_type: 'password', client_id, username, password: 'password' })
const policy = (further) =>
  manifest('GatewayPolicy', 'tool-gateway/default', {
    auth: {
      issuer: keycloak.issuer,
      groupsClaim: 'realm_access.roles',
      issuers: [{ ...further, audiences: ['tool-gateway'] }],
    },
    agentClients: { 'service_account@cluster:toolplane/reviewer': 'reviewer' },
  })

beforeAll(async () => {
  directory = await temporaryDirectory()
  ;[keycloak, cluster, github, gitlab] = await Promise.all([
    startTestKeycloak(realm),
    startCluster(directory),
    startIssuer(),
    startIssuer(),
  ])
  const account = (name, namespace = 'toolplane') => ({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name, namespace },
  })
  await cluster.apply([
    ...['gateway', 'nightly', 'reviewer'].map((name) => account(name)),
    account('developer', 'default'),
  ])
  // What a pod of Toolplane's has mounted: a token with no role, and the cluster's CA.
  const mounted = join(directory, 'mounted')
  await mkdir(mounted)
  await writeFile(join(mounted, 'token'), await podToken('gateway', clusterIssuer.issuer))
  await copyFile(join(dirname(cluster.kubeconfig), 'apiserver.crt'), join(mounted, 'ca.crt'))

  const forApi = { audiences: ['toolplane-api'] }
  stack = await startStack({
    environment: {
      KUBERNETES_SERVICE_HOST: loopback,
      KUBERNETES_SERVICE_PORT: String(cluster.port),
      TOOLPLANE_SERVICE_ACCOUNT_DIR: mounted,
      TOOLPLANE_API_ISSUERS: JSON.stringify([
        { ...inCluster, ...forApi },
        { name: 'github', issuer: github.url, ...forApi, requiredClaims: { repository_owner_id: ['4711'] } },
        { name: 'gitlab', issuer: gitlab.url, ...forApi },
      ]),
    },
  })
  through = await bothWays(stack)
  const reviewer = 'service_account@cluster:toolplane/reviewer'
  await stack.apply(
    policy(inCluster),
    route('docs', stack.keep(await startUpstream()).url),
    grant('people', 'docs', ['user:alice'], { tools: ['get_doc'] }),
    grant('developers', 'docs', ['group:developer'], { tools: ['get_secret'] }),
    grant('nightly', 'docs', ['service_account@cluster:toolplane/nightly'], { tools: ['delete_doc'] }),
    grant('namespace', 'docs', ['group@cluster:toolplane', 'agent:reviewer'], { tools: ['list_docs'] }),
    grant('reviewer', 'docs', [reviewer]),
    manifest('AgentGrant', 'reviewer', { agent: 'reviewer', subjects: [reviewer] }),
    manifest('RoleGrant', 'pipelines', {
      role: 'editor',
      subjects: [
        'service_account@github:repo:acme/access:ref:refs/heads/main',
        'service_account@gitlab:project_path:acme/access:ref_type:branch:ref:main',
        'service_account@cluster:toolplane/nightly',
      ],
    }),
  )
  await untilCatalogued(stack, 'docs')
  for (const token of [await signIn('alice'), await podToken('nightly')])
    for (const way of ways)
      await eventually(async () => (await as(token, way).post(undefined)).status === 200)
}, keycloakTimeout)
afterAll(() => Promise.all([stack, keycloak, cluster, github, gitlab].map((running) => running?.stop())))

const as = (token, way = 'leased') => through(way, 'docs', undefined, { token })

describe.each(ways)('with Keycloak and a cluster on one gateway, %s', (way) => {
  const tools = async (token) => as(await token, way).list()

  test('a person and a pod call the same route', async () => {
    expect(await tools(signIn('alice'))).toEqual(['get_doc', 'get_secret'])
    expect(await tools(podToken('nightly'))).toEqual(['list_docs', 'delete_doc'])
    expect(await as(await signIn('alice'), way).call('get_doc')).toBe('allowed')
    expect(await as(await podToken('nightly'), way).call('delete_doc')).toBe('allowed')
  })

  test("a token with the other issuer's sub, group or client gets nothing of theirs", async () => {
    const posing = await signIn('mallory', 'posing')
    expect(decodeJwt(posing)).toMatchObject({
      sub: decodeJwt(await podToken('nightly')).sub,
      realm_access: { roles: ['toolplane'] },
    })
    const namesake = {
      grant_type: 'client_credentials',
      client_id: 'toolplane/nightly',
      client_secret: 'secret',
    }
    expect(await tools(posing)).toBe('no_route_grant')
    expect(await tools(keycloak.token(namesake))).toBe('no_route_grant')
    expect(await tools(podToken('developer', 'tool-gateway', 'default'))).toBe('no_route_grant')
    const client = 'service_account@cluster:toolplane/reviewer'
    expect(await tools(signIn('alice', client))).toEqual(['get_doc', 'get_secret'])
  })

  test('a pod that is a named agent has only what the agent has', async () => {
    const reviewer = as(await podToken('reviewer'), way)
    expect([await reviewer.call('list_docs'), await reviewer.call('delete_doc')]).toEqual([
      'allowed',
      'no_agent_tool_grant',
    ])
  })

  test("a pod's token for the cluster's own API is refused", async () => {
    expect((await as(await podToken('nightly', clusterIssuer.issuer), way).post(undefined)).status).toBe(401)
  })
})

test('a pod calls through a Toolset', async () => {
  const session = await openRawSession(`${stack.endpoints.gateway}/mcp`, { token: await podToken('nightly') })
  const { message } = await session.post(toolCall('docs__delete_doc'))
  expect(message.result.content[0].text).toBe('called delete_doc')
})

test('a Block names exactly one of two namesakes', async () => {
  const subjects = ['service_account:toolplane/nightly', 'service_account@cluster:toolplane/nightly']
  const form = { grant_type: 'client_credentials', client_id: 'toolplane/nightly', client_secret: 'secret' }
  const tokens = [await keycloak.token(form), await podToken('nightly')]
  await stack.apply(grant('namesake', 'docs', [subjects[0]]))
  for (const [blocked, subject] of subjects.entries()) {
    await stack.apply(manifest('Block', 'one', { subjects: [subject] }))
    for (const way of ways) {
      const outcomes = await Promise.all(tokens.map((token) => as(token, way).connect()))
      expect(outcomes).toEqual(tokens.map((_, index) => (index === blocked ? 'blocked' : 'allowed')))
    }
  }
  await stack.delete('Block', 'one')
})

test("another cluster's keys are fetched with its CA, once it publishes them, and without any token", async () => {
  const jwksUrl = `https://${loopback}:${cluster.port}/openid/v1/jwks`
  const ca = await readFile(join(dirname(cluster.kubeconfig), 'apiserver.crt'), 'utf8')
  const problem = async () =>
    (await stack.client.replicas()).items.find(({ part }) => part === 'gateway').problem ?? ''
  await stack.apply(policy({ ...clusterIssuer, jwksUrl }))
  await eventually(async () => /certificate/.test(await problem()))
  await stack.apply(policy({ ...clusterIssuer, jwksUrl, ca }))
  await eventually(async () => /answered 40[13]/.test(await problem()))
  const role = '--clusterrole=system:service-account-issuer-discovery'
  await cluster.kubectl(['create', 'clusterrolebinding', 'keys', role, '--group=system:unauthenticated'])
  await eventually(async () => (await problem()) === '')
  // Each of the two replicas fetches the keys in its own time.
  const pod = as(await podToken('nightly'))
  await eventually(async () => (await pod.post(undefined)).status === 200)
  expect(await pod.call('delete_doc')).toBe('allowed')
})

describe('at the API', () => {
  const jobToken = (issuer, claims) =>
    issuer.token('job', { api: true, claims: { preferred_username: undefined, ...claims } })
  const githubJob = (claims = {}) =>
    jobToken(github, {
      sub: 'repo:acme/access:ref:refs/heads/main',
      repository: 'acme/access',
      repository_owner_id: '4711',
      run_id: '1',
      job_workflow_ref: 'acme/access/.github/workflows/apply.yaml@refs/heads/main',
      ...claims,
    })

  /** Plans and applies a grant with the command, and gives who history says did. */
  async function applyWith(name, environment) {
    const file = join(directory, `${name}.json`)
    await writeFile(file, JSON.stringify(grant(name, 'docs', [`user:${name}`])))
    const env = { TOOLPLANE_API: stack.endpoints.api, XDG_CONFIG_HOME: directory, ...environment }
    expect(await toolplane(['plan', '-f', file], env)).toMatchObject({ code: 2 })
    expect(await toolplane(['apply', '-f', file], env)).toMatchObject({ code: 0 })
    return (await stack.client.revisions({ limit: 5 })).items.find(
      ({ actor }) => !actor.startsWith('system:'),
    ).actor
  }

  test('a GitHub Actions job asks its runner for a token', async () => {
    const runner = stack.keep(
      await serveHttp(async ({ url, headers }, response) => {
        const query = new URL(url, 'http://runner').searchParams
        if (headers.authorization !== 'Bearer runner' || !query.has('api-version'))
          return response.writeHead(401).end()
        response.end(JSON.stringify({ value: await githubJob({ aud: query.get('audience') }) }))
      }),
    )
    const env = {
      ACTIONS_ID_TOKEN_REQUEST_URL: `${runner.url}/token?api-version=2.0`,
      ACTIONS_ID_TOKEN_REQUEST_TOKEN: 'runner',
    }
    expect(await applyWith('github', env)).toBe('service_account@github:repo:acme/access:ref:refs/heads/main')
  })

  test('a GitLab job is given its token in a variable', async () => {
    const sub = 'project_path:acme/access:ref_type:branch:ref:main'
    const token = await jobToken(gitlab, {
      sub,
      job_id: '2',
      pipeline_id: '1',
      user_email: 'alice@example.com',
    })
    expect(await applyWith('gitlab', { TOOLPLANE_TOKEN: token })).toBe(`service_account@gitlab:${sub}`)
  })

  test('a pod has its token in a file', async () => {
    const file = join(directory, 'projected')
    await writeFile(file, await podToken('nightly', 'toolplane-api'))
    expect(await applyWith('pod', { TOOLPLANE_TOKEN_FILE: file })).toBe(
      'service_account@cluster:toolplane/nightly',
    )
  })

  test("another branch, another owner's repository and another platform get nothing", async () => {
    const list = async (token) =>
      createClient({ url: stack.endpoints.api, token: await token }).list('ToolRoute')
    await expect(list(githubJob({ sub: 'repo:acme/access:pull_request' }))).rejects.toThrow('has no role')
    await expect(list(githubJob({ repository_owner_id: '666' }))).rejects.toThrow(
      '"repository_owner_id" claim',
    )
    await expect(
      list(jobToken(gitlab, { ...decodeJwt(await githubJob()), iss: gitlab.url })),
    ).rejects.toThrow('has no role')
    await expect(list(podToken('nightly'))).rejects.toThrow('audience')
  })
})
