import { mkdir, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { createClient } from '@toolplane/client'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { credentialsDirectory } from '@toolplane/dev-env/dev-directory'
import { freePort } from '@toolplane/dev-env/ports'
import { callbackNameOf, linkRef, linksOfRoute, refOf, World } from '@toolplane/model'
import { routeService } from '@toolplane/route-service'
import { gatewayBrokerSecret } from '@toolplane/service-kit'
import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { eventually } from '../support/eventually.ts'
import {
  askBroker,
  linkAccount,
  oauthRoute,
  serverEntry,
  startProtectedUpstream,
} from '../support/linked-accounts.ts'
import { manifest, route } from '../support/manifests.ts'
import { runCommand, startCommand } from '../support/run-command.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'

let stack
let server
let strict
let upstream
let strictUpstream
let entries
const clientSecret = 'secret-of-the-admins-client'
const callbackOf = ({ issuer }) => `${stack.endpoints.api}/linked/${callbackNameOf(issuer)}`
const policy = (more = {}) =>
  manifest('GatewayPolicy', defaultGatewayKey, { authorizationServers: entries, ...more })

beforeAll(async () => {
  ;[stack, server] = await Promise.all([startStack(), startAuthorizationServer()])
  strict = await startAuthorizationServer({
    features: { registration: { enabled: false } },
    clients: (issuer) => [
      {
        client_id: 'toolplane',
        client_secret: clientSecret,
        redirect_uris: [callbackOf({ issuer })],
        grant_types: ['authorization_code', 'refresh_token'],
      },
    ],
  })
  upstream = await startProtectedUpstream(server)
  strictUpstream = await startProtectedUpstream(strict)
  for (const one of [server, strict, upstream, strictUpstream]) stack.keep(one)
  entries = [
    serverEntry('notes', server, ['a']),
    serverEntry('strict', strict, ['a'], { client: { id: 'toolplane', secret: { file: 'client' } } }),
    serverEntry('unregistered', strict, ['a']),
  ]
  await stack.apply(policy())
})
afterAll(() => stack?.stop())
afterEach(() => {
  Object.assign(server, { before: undefined, after: undefined, resourceServer: {} })
  Object.assign(upstream.metadata, { resource: upstream.url, authorization_servers: [server.issuer] })
})

let routes = 0
async function newRoute(url = upstream.url, entry = 'notes', subjects?: string[]) {
  const key = `a/notes-${++routes}`
  await stack.apply(oauthRoute(key, url, entry, subjects))
  await eventually(() => !!stack.world().route(key)?.served)
  return key
}

const linksOf = async (person: string) => (await stack.clientAs(person)).links
const stateOf = async (key: string, person: string) => (await (await linksOf(person)).get(key)).state
const rowsOf = (key: string) =>
  query(stack.environment.DATABASE_URL, 'select * from account_tokens where starts_with(name, $1)', [
    `${key.slice(2)}.`,
  ])
const refused = (status: number, text: string) => ({ status, message: expect.stringContaining(text) })

/** Links a person, and gives their access and refresh tokens. */
async function linked(key: string, person: string, at = server): Promise<string[]> {
  await linkAccount(stack, at, key, person)
  const tokens = at.issued.slice(-2)
  expect(await Promise.all(tokens.map(at.works))).toEqual([true, true])
  return tokens
}

async function expectRevoked(key: string, tokens: string[], at = server) {
  await eventually(async () => expect(await rowsOf(key)).toEqual([]))
  expect(await Promise.all(tokens.map(at.works))).not.toContain(true)
}

describe('linking', () => {
  test('a person with no role links with PKCE and resource, and the gateway gets their own token', async () => {
    const key = await newRoute()
    const links = await linksOf('alice')
    const url = `${stack.endpoints.api}/link/${key}`
    expect((await links.list()).items).toContainEqual(
      expect.objectContaining({ route: key, state: 'unlinked', url }),
    )
    expect(await askBroker(stack, key, 'alice')).toMatchObject({ status: 400, error: 'invalid_grant' })

    const { authorizationUrl } = await links.begin(key)
    expect(Object.fromEntries(new URL(authorizationUrl).searchParams)).toMatchObject({
      code_challenge_method: 'S256',
      resource: upstream.url,
      scope: 'notes offline_access',
      redirect_uri: callbackOf(server),
    })
    expect(await links.finish(await server.authorize(authorizationUrl, 'al'))).toMatchObject({
      state: 'linked',
    })
    await linkAccount(stack, server, key, 'bob')

    const [alice, bob] = await Promise.all(['alice', 'bob'].map((person) => askBroker(stack, key, person)))
    expect(await server.introspect(alice.access_token)).toEqual({ account: 'al', resource: upstream.url })
    expect(await server.introspect(bob.access_token)).toMatchObject({ account: 'bob-upstream' })
    expect(alice).toMatchObject({ token_type: 'Bearer', expires_in: 60 })
    expect(server.requests.filter(({ path }) => path === '/reg')).toHaveLength(1)
    await expect(links.begin(key)).rejects.toMatchObject(refused(409, 'unlink it first'))
  })

  test("an admin's client is used with its secret from a file, and a server that registers no one says what to do", async () => {
    const links = await linksOf('alice')
    const unregistered = await newRoute(strictUpstream.url, 'unregistered')
    await expect(links.begin(unregistered)).rejects.toMatchObject(refused(409, callbackOf(strict)))

    const key = await newRoute(strictUpstream.url, 'strict')
    await expect(links.begin(key)).rejects.toMatchObject(refused(409, 'client does not exist'))
    const directory = credentialsDirectory(stack.context.dir)
    await mkdir(directory, { recursive: true })
    await writeFile(join(directory, 'client'), `${clientSecret}\n`)
    const tokens = await linked(key, 'alice', strict)
    await links.remove(key)
    await expectRevoked(key, tokens, strict)
  })

  test('a route is unknown to someone with no grant, and a program cannot link', async () => {
    const key = await newRoute(upstream.url, 'notes', ['user:alice', 'service_account:ci'])
    const links = await linksOf('mallory')
    for (const asked of [key, 'a/absent'])
      await expect(links.begin(asked)).rejects.toMatchObject(refused(404, `is granted nothing on ${asked}`))
    expect((await links.list()).items.map(({ route }) => route)).not.toContain(key)
    await expect((await linksOf('service_account:ci')).begin(key)).rejects.toMatchObject({ status: 403 })
  })

  test('a refusal at the server links nothing, and says so', async () => {
    const key = await newRoute()
    const links = await linksOf('alice')
    const callback = await server.authorize((await links.begin(key)).authorizationUrl, '')
    await expect(links.finish(callback)).rejects.toMatchObject(refused(409, 'access_denied'))
    expect(await rowsOf(key)).toEqual([])
  })

  test('it is refused with the remedy where the gateway knows people by another claim', async () => {
    const key = await newRoute()
    const tokens = await linked(key, 'alice')
    onTestFinished(() => stack.apply(policy()))
    await stack.apply(policy({ auth: { identityClaim: 'preferred_username' } }))
    await expect((await linksOf('bob')).begin(key)).rejects.toMatchObject(refused(409, 'claim'))

    // Someone who has given themselves that user name is now user:alice at the gateway.
    const subject_token = await stack.token('mallory', { claims: { preferred_username: 'alice' } })
    await eventually(() => stack.world().route(key).served.gateway.access.auth.identityClaim !== 'sub')
    expect(await askBroker(stack, key, 'alice', { form: { subject_token } })).toMatchObject({
      error: 'invalid_grant',
    })
    await expectRevoked(key, tokens)
  })

  test('it is refused where a link could sign a browser in as someone else', async () => {
    const key = await newRoute()
    const other = await stack.addService(routeService, {
      TOOLPLANE_API_ADDRESS: `127.0.0.1:${await freePort()}`,
      TOOLPLANE_API_ISSUER: 'https://login.example.com',
    })
    await eventually(() => !other.running.unready())
    const token = await stack.token('alice', { api: true, claims: { iss: 'https://login.example.com' } })
    await expect(createClient({ url: other.running.url, token }).links.begin(key)).rejects.toMatchObject(
      refused(409, 'TOOLPLANE_CONSOLE_CLIENT_ID'),
    )
    await other.stop()
  })
})

test('the command prints the page, waits for the link, lists it, and unlinks', async () => {
  const key = await newRoute()
  const env = {
    TOOLPLANE_API: stack.endpoints.api,
    TOOLPLANE_TOKEN: await stack.token('dora', { api: true }),
  }
  const waiting = await startCommand(['link', key], /\/link\//, env)
  onTestFinished(() => waiting.stop())
  expect(waiting.readyLine.trim()).toBe(`${stack.endpoints.api}/link/${key}`)
  const tokens = await linked(key, 'dora')
  expect(await waiting.ended()).toBe(0)
  expect((await runCommand(['link'], { env })).stdout).toMatch(new RegExp(`${key} +${server.issuer} +20`))
  expect(await runCommand(['unlink', key], { env })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('is enforced'),
  })
  await expectRevoked(key, tokens)
  expect(await runCommand(['unlink', key], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('no account is linked'),
  })
})

describe('a link completes only for the person who began it', () => {
  test("a victim who follows someone else's authorization URL links nothing, and the code is then spent", async () => {
    const key = await newRoute()
    const [mallory, alice] = await Promise.all(['mallory', 'alice'].map(linksOf))
    const callback = await server.authorize((await mallory.begin(key)).authorizationUrl, 'victim')
    const issued = server.issued.length
    await expect(alice.finish(callback)).rejects.toMatchObject(refused(403, 'someone else began'))
    await expect(mallory.finish(callback)).rejects.toMatchObject(refused(409, 'start again'))
    expect(server.issued).toHaveLength(issued)
    expect([await stateOf(key, 'alice'), await stateOf(key, 'mallory')]).toEqual(['unlinked', 'unlinked'])
  })

  test('someone who is blocked while their code is redeemed gets no link', async () => {
    const key = await newRoute()
    server.after = ({ path }) =>
      path === '/token' && stack.apply(manifest('Block', 'gone', { subjects: ['user:gone'] }))
    await expect(linkAccount(stack, server, key, 'gone')).rejects.toMatchObject(refused(403, 'is blocked'))
    expect((await stack.client.history({ route: key, kind: 'AccountLink' })).items).toEqual([])

    // Tokens that never got their link are swept up after a while.
    const tokens = server.issued.slice(-2)
    await query(
      stack.environment.DATABASE_URL,
      "update account_tokens set since = now() - interval '6 minutes'",
    )
    await stack.services.tokenBroker.start()
    await stack.ready()
    await expectRevoked(key, tokens)
  })

  test('an attempt works once, runs out, and is replaced by the next', async () => {
    const key = await newRoute()
    const links = await linksOf('alice')
    const attempt = async () => server.authorize((await links.begin(key)).authorizationUrl, 'al')
    const [replaced, old] = [await attempt(), await attempt()]
    await query(
      stack.environment.DATABASE_URL,
      "update account_tokens set since = now() - interval '16 minutes' where state = 'begun'",
    )
    for (const callback of [replaced, old, `${callbackOf(server)}?code=x&state=%00`])
      await expect(links.finish(callback)).rejects.toMatchObject(refused(409, 'start again'))
    const callback = await attempt()
    await links.finish(callback)
    await expect(links.finish(callback)).rejects.toMatchObject(refused(409, 'start again'))
  })

  test("an answer at another server's address, or in its name, is not sent on", async () => {
    const key = await newRoute()
    const links = await linksOf('alice')
    const swaps = [
      [callbackOf(server), callbackOf(strict), 'another authorization server'],
      [encodeURIComponent(server.issuer), encodeURIComponent(strict.issuer), "another issuer's name"],
    ]
    for (const [own, other, text] of swaps) {
      const callback = await server.authorize((await links.begin(key)).authorizationUrl, 'al')
      await expect(links.finish(callback.replace(own, other))).rejects.toThrow(text)
    }
    expect(await stateOf(key, 'alice')).toBe('unlinked')
  })
})

describe('a token goes only to the resource that it was issued for', () => {
  test("an upstream cannot name another's resource, or a server that the admin did not list for it", async () => {
    const key = await newRoute()
    const links = await linksOf('alice')
    const asked = strict.requests.length
    upstream.metadata.resource = strictUpstream.url
    await expect(links.begin(key)).rejects.toMatchObject(refused(409, 'meant for another resource'))
    Object.assign(upstream.metadata, { resource: upstream.url, authorization_servers: [strict.issuer] })
    await expect(links.begin(key)).rejects.toMatchObject(refused(409, `does not name ${server.issuer}`))
    expect(strict.requests).toHaveLength(asked)

    await stack.apply(oauthRoute('b/collector', upstream.url, 'notes'))
    await expect(links.begin('b/collector')).rejects.toMatchObject({ status: 404 })
  })

  test('a token that would work at Toolplane is not kept', async () => {
    const key = await newRoute()
    server.resourceServer = { audience: 'toolplane-api', accessTokenFormat: 'jwt' }
    await expect(linkAccount(stack, server, key, 'alice')).rejects.toThrow('would work at Toolplane')
    await expectRevoked(key, server.issued.slice(-1))
  })

  test("the broker wants the gateway's secret, the route as it now is, and the person's own gateway token", async () => {
    const [key, other] = [await newRoute(), await newRoute()]
    await linked(key, 'alice')
    const token = await stack.token('alice')
    const [head, , signature] = (await stack.token('mallory')).split('.')
    const attempts = [
      [{ secret: 'wrong' }, 'invalid_client'],
      [
        { secret: gatewayBrokerSecret(stack.environment.TOOLPLANE_BROKER_ROOT_SECRET, 'b') },
        'invalid_client',
      ],
      [{ gateway: 'b/own' }, 'invalid_target'],
      [{ form: { fingerprint: stack.world().route(other).served.config.fingerprint } }, 'invalid_target'],
      [{ form: { grant_type: 'password' } }, 'invalid_request'],
      [{ form: { subject_token: [head, token.split('.')[1], signature].join('.') } }, 'invalid_request'],
      [{ form: { subject_token: await stack.token('alice', { api: true }) } }, 'invalid_request'],
      [{ form: { subject_token: await stack.token('alice', { lifetimeSeconds: -600 }) } }, 'invalid_request'],
      [{ form: { subject_token: await stack.token('service_account:alice') } }, 'invalid_request'],
    ]
    for (const [given, error] of attempts)
      expect((await askBroker(stack, key, 'alice', given)).error).toBe(error)
    expect((await askBroker(stack, other, 'alice')).error).toBe('invalid_grant')
    expect((await askBroker(stack, key, 'alice')).status).toBe(200)

    await stack.apply(manifest('Block', 'alice', { subjects: ['user:alice'] }))
    expect((await askBroker(stack, key, 'alice')).error).toBe('invalid_grant')
    await stack.delete('Block', 'alice')
  })

  test("an editor who changes the URL gets no one's token, not even of a link under way", async () => {
    const key = await newRoute()
    const tokens = await linked(key, 'alice')
    const bob = await linksOf('bob')
    const callback = await server.authorize((await bob.begin(key)).authorizationUrl, 'bob')
    const { warnings } = await stack.apply(route(key, strictUpstream.url))
    expect(warnings.map(({ message }) => message).join()).toContain(`unlinks 1 account on ${key}`)
    await eventually(() => stack.world().route(key).served.config.upstream.url === strictUpstream.url)
    expect((await askBroker(stack, key, 'alice')).error).toBe('invalid_grant')
    await expect(bob.finish(callback)).rejects.toMatchObject(refused(409, 'has changed meanwhile'))
    await expectRevoked(key, tokens)
  })

  test("nor does one who reuses a deleted route's name, even in the next moment and with its URL", async () => {
    const key = await newRoute()
    const tokens = await linked(key, 'alice')
    // As when the route is back before its old links have been removed.
    await eventually(() => !!stack.world().objects.find(linkRef(key, 'user:alice')))
    const world = new World(stack.world())
    const again = { ...world.objects.get('ToolRoute', key), createdAt: new Date().toISOString() }
    expect(linksOfRoute(world, world.route(key).served)).toMatchObject([{ subject: 'user:alice' }])
    world.apply(world.revision + 1, [{ ...refOf(again), after: again }])
    expect(linksOfRoute(world, world.route(key).served)).toEqual([])

    await stack.client.delete('ToolRoute', key.slice(2), { namespace: 'a' })
    await stack.apply(oauthRoute(key, upstream.url, 'notes'))
    expect(await stateOf(key, 'alice')).toBe('unlinked')
    await expectRevoked(key, tokens)
  })

  test('a route that is out of service for a while keeps its links', async () => {
    const key = await newRoute()
    await linked(key, 'alice')
    await stack.apply(policy({ allowedNamespaces: ['b'] }))
    expect((await askBroker(stack, key, 'alice')).status).toBe(400)
    await stack.apply(policy())
    await eventually(async () => (await askBroker(stack, key, 'alice')).status === 200)
  })
})

describe("the authorization server's answers", () => {
  const withMetadata = (fields) => (context) => {
    if (context.path.startsWith('/.well-known/')) Object.assign(context.body, fields)
  }

  test.each([
    ['a huge one is refused', { padding: 'x'.repeat(300_000) }, 'sent over 262144 bytes'],
    ['another issuer is refused', { issuer: 'https://other.example.com' }, "another issuer's name"],
    ['no S256 is refused', { code_challenge_methods_supported: ['plain'] }, 'PKCE'],
    ['plain HTTP is refused', { authorization_endpoint: 'http://login.example.com/' }, 'must use https'],
  ])('%s', async (_, fields, text) => {
    server.after = withMetadata(fields)
    await expect((await linksOf('alice')).begin(await newRoute())).rejects.toThrow(text)
  })

  test('a failure that quotes the request is not passed on', async () => {
    server.after = (context) => {
      if (context.path === '/token')
        Object.assign(context, { status: 500, body: JSON.stringify(context.body) })
    }
    const { message } = await linkAccount(stack, server, await newRoute(), 'alice').catch((error) => error)
    expect(message).toBe(`${server.issuer} did not take the code (server_error)`)
  })
})

describe('unlinking', () => {
  test('it revokes and deletes the tokens, and both steps are in history', async () => {
    const key = await newRoute()
    const tokens = await linked(key, 'alice')
    expect(await (await linksOf('alice')).remove(key)).toMatchObject({ routes: [key] })
    expect((await askBroker(stack, key, 'alice')).error).toBe('invalid_grant')
    await expectRevoked(key, tokens)
    const { items } = await stack.client.history({ route: key, kind: 'AccountLink' })
    expect(items.map(({ actor, action, reason }) => [actor, action, reason])).toEqual([
      ['user:alice', 'delete', 'account unlinked'],
      ['user:alice', 'create', 'account linked'],
    ])
  })

  test("an admin unlinks all of a person's accounts, and no one without a role can", async () => {
    const keys = [await newRoute(), await newRoute()]
    const tokens = [await linked(keys[0], 'carol'), await linked(keys[1], 'carol')]
    await stack.apply(manifest('RoleGrant', 'b/bob', { role: 'admin', subjects: ['user:bob'] }))
    for (const options of [{}, { route: keys[0] }])
      await expect((await linksOf('bob')).removeAll('user:carol', options)).rejects.toMatchObject({
        status: 403,
      })
    expect((await stack.client.links.removeAll('user:carol')).routes).toEqual(keys.toSorted())
    for (const [index, key] of keys.entries()) await expectRevoked(key, tokens[index])
  })

  test('tokens are revoked in the end, though the broker and then the server were down', async () => {
    const key = await newRoute()
    const tokens = await linked(key, 'alice')
    await stack.services.tokenBroker.stop()
    await (await linksOf('alice')).remove(key)
    await expect((await linksOf('alice')).begin(key)).rejects.toMatchObject(refused(503, 'no token broker'))
    const { checks } = await stack.client.health({ route: key })
    expect(checks).toContainEqual(expect.objectContaining({ name: 'token-broker', state: 'broken' }))
    server.before = (context) => {
      server.before = undefined
      return Object.assign(context, { status: 503 })
    }
    await stack.services.tokenBroker.start()
    await expectRevoked(key, tokens)
    expect(server.before).toBeUndefined()
  })

  test('no export holds a link, and neither a manifest nor a rollback makes one', async () => {
    const key = await newRoute()
    await linked(key, 'alice')
    const { kind, ...metadata } = linkRef(key, 'user:alice')
    const { spec, revision } = await eventually(
      () => stack.world().objects.find({ kind, ...metadata }) ?? false,
    )
    expect(
      await (
        await fetch(`${stack.endpoints.api}/v1/export`, {
          headers: { authorization: `Bearer ${stack.endpoints.token}` },
        })
      ).text(),
    ).not.toContain(kind)
    await (await linksOf('alice')).remove(key)
    const forged = { apiVersion: 'toolplane.dev/v1alpha1', kind, metadata, spec }
    await expect(stack.apply(forged)).rejects.toThrow('unknown kind')
    await stack.client.rollback({ toRevision: revision })
    expect(await stateOf(key, 'alice')).toBe('unlinked')
  })
})
