import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { freePort } from '@toolplane/dev-env/ports'
import { callbackNameOf, linkRef } from '@toolplane/model'
import { tokenBroker } from '@toolplane/token-broker'
import { range } from 'es-toolkit'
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
import { manifest } from '../support/manifests.ts'
import { startCommand } from '../support/run-command.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'
import { startTcpProxy } from '../support/tcp-proxy.ts'

const consoleUrl = 'https://console.example.com'
const key = 'a/notes'
let stack
let server
let other

beforeAll(async () => {
  stack = await startStack({
    environment: { TOOLPLANE_CONSOLE_URL: consoleUrl, TOOLPLANE_CONSOLE_CLIENT_ID: 'console' },
  })
  server = stack.keep(await startAuthorizationServer())
  other = stack.keep(
    await startAuthorizationServer({
      features: {
        registration: { enabled: false },
        clientIdMetadataDocument: { enabled: true, ack: 'draft-03' },
      },
      fetch: (url) => fetch(stack.endpoints.api + new URL(url).pathname),
    }),
  )
  const [notes, files] = await Promise.all(
    [server, other].map(async (one) => stack.keep(await startProtectedUpstream(one))),
  )
  const authorizationServers = [serverEntry('notes', server, ['a']), serverEntry('files', other, ['a'])]
  await stack.apply(
    manifest('GatewayPolicy', defaultGatewayKey, { authorizationServers }),
    oauthRoute(key, notes.url, 'notes'),
    oauthRoute('a/files', files.url, 'files'),
  )
  await eventually(() => !!stack.world().route(key)?.served)
})
afterAll(() => stack?.stop())
afterEach(() => {
  Object.assign(server, { before: undefined, after: undefined, tokenSeconds: 3600 })
})

const sql = (text: string, values?: unknown[]) => query(stack.environment.DATABASE_URL, text, values)
const nameOf = (person: string) => linkRef(key, `user:${person}`).name
const stateOf = async (person: string) => (await (await stack.clientAs(person)).links.get(key)).state
const accountOf = async (answer) => (await server.introspect((await answer).access_token ?? 'none'))?.account
const isRefresh = ({ path }) => path === '/token'
const newAddress = async () => `127.0.0.1:${await freePort()}`

async function linkUntilExpired(person: string) {
  server.tokenSeconds = 1
  await linkAccount(stack, server, key, person)
  const linkedAt = Date.now()
  server.tokenSeconds = 3600
  server.requests.length = 0
  await eventually(() => Date.now() > linkedAt + 1000)
}

async function addBroker(environment = {}) {
  const address = await newAddress()
  const part = await stack.addService(tokenBroker, { TOOLPLANE_BROKER_BIND: address, ...environment })
  onTestFinished(() => part.stop())
  await eventually(() => !part.running.unready())
  return Object.assign(part, { address })
}

/** Holds the server's next answer to a token request until `release`. */
function holdAnswer() {
  const hold = { reached: false, release: () => {} }
  server.after = (context) => {
    if (!isRefresh(context)) return
    server.after = undefined
    return new Promise((release) => Object.assign(hold, { reached: true, release }))
  }
  return hold
}

test('a server that takes client metadata documents reads the one that the console serves', async () => {
  await linkAccount(stack, other, 'a/files', 'alice')
  const client_id = `${consoleUrl}/oauth/clients/${callbackNameOf(other.issuer)}`
  expect(other.requests).toContainEqual(expect.objectContaining({ path: '/token', status: 200, client_id }))
})

describe('refreshing', () => {
  test('many requests at two replicas use a refresh token once', async () => {
    const { address } = await addBroker()
    await linkUntilExpired('ann')
    const answers = await Promise.all(
      range(20).map((n) => askBroker(stack, key, 'ann', n % 2 ? { address } : {})),
    )
    expect(new Set(answers.map(({ access_token }) => access_token)).size).toBe(1)
    expect(await accountOf(answers[0])).toBe('ann-upstream')
    expect(server.refreshes()).toMatchObject([{ status: 200, resource: expect.stringContaining('/mcp') }])
  })

  test('a gateway is not told to keep a token past its refresh', async () => {
    server.tokenSeconds = 60
    await linkAccount(stack, server, key, 'ben')
    expect((await askBroker(stack, key, 'ben')).expires_in).toBeLessThanOrEqual(45)
  })

  test('a replica that is stopped meanwhile stores the new tokens first', async () => {
    const broker = await addBroker()
    await linkUntilExpired('cat')
    const hold = holdAnswer()
    const leaving = new AbortController()
    void askBroker(stack, key, 'cat', { address: broker.address, signal: leaving.signal }).catch(() => {})
    await eventually(() => hold.reached)
    leaving.abort()
    const stopped = broker.stop()
    await eventually(() =>
      fetch(`http://${broker.address}`).then(
        () => false,
        () => true,
      ),
    )
    hold.release()
    await stopped
    expect(await accountOf(askBroker(stack, key, 'cat'))).toBe('cat-upstream')
    expect(server.refreshes()).toHaveLength(1)
  })

  test('new tokens outlast an outage of Postgres', async () => {
    const postgres = stack.keep(await startTcpProxy(stack.environment.DATABASE_URL))
    const broker = await addBroker({ DATABASE_URL: postgres.url })
    await linkUntilExpired('dan')
    server.after = (context) => isRefresh(context) && postgres.cut()
    const answer = askBroker(stack, key, 'dan', broker)
    await eventually(() => !!broker.running.unready())
    postgres.restore()
    await answer
    expect(await accountOf(askBroker(stack, key, 'dan'))).toBe('dan-upstream')
    expect(server.refreshes()).toHaveLength(1)
  })

  /** Kills a broker's process in the middle of a refresh, and lets its claim run out. */
  async function crash(person: string, when: 'before' | 'after') {
    await linkUntilExpired(person)
    const address = await newAddress()
    const broker = await startCommand(['serve', 'token-broker'], /started/, {
      ...stack.environment,
      TOOLPLANE_BROKER_BIND: address,
    })
    onTestFinished(() => broker.stop('SIGKILL'))
    server[when] = async (context) => isRefresh(context) && !void (await broker.stop('SIGKILL'))
    await expect(askBroker(stack, key, person, { address })).rejects.toThrow()
    server[when] = undefined
    const claim =
      'update account_tokens set claimed_until = now() where name = $1 and claimed_until > now() returning id'
    expect(await sql(claim, [nameOf(person)])).toHaveLength(1)
  }

  test('after a crash before the server heard of it, another replica refreshes', async () => {
    await crash('eve', 'before')
    expect(await accountOf(askBroker(stack, key, 'eve'))).toBe('eve-upstream')
  })

  test('after a crash that lost its answer, the person is asked to link again, and can', async () => {
    await crash('fay', 'after')
    expect(await askBroker(stack, key, 'fay')).toMatchObject({ status: 400, error: 'invalid_grant' })
    await eventually(async () => (await stateOf('fay')) === 'unlinked')
    const { items } = await stack.client.history({ kind: 'AccountLink', name: nameOf('fay') })
    expect(items[0]).toMatchObject({ actor: 'system:links', reason: "the account's tokens no longer work" })
    await linkAccount(stack, server, key, 'fay')
    expect(await accountOf(askBroker(stack, key, 'fay'))).toBe('fay-upstream')
  })

  test('a link ends when its token does and there is no refresh token, or when its row is lost', async () => {
    server.after = (context) => void (isRefresh(context) && delete context.body.refresh_token)
    await linkUntilExpired('gil')
    await linkAccount(stack, server, key, 'hal')
    await sql('delete from account_tokens where name = $1', [nameOf('hal')])
    for (const person of ['gil', 'hal']) {
      expect((await askBroker(stack, key, person)).error).toBe('invalid_grant')
      await eventually(async () => (await stateOf(person)) === 'unlinked')
    }
  })

  test("a server that hangs and then fails ends no link, and holds up no other server's tokens", async () => {
    await linkUntilExpired('ida')
    await linkAccount(stack, other, 'a/files', 'ida')
    let fail
    server.before = (context) =>
      new Promise((answered) => {
        fail = () => answered(Object.assign(context, { status: 503 }))
      })
    const answer = askBroker(stack, key, 'ida')
    await eventually(() => !!fail)
    expect((await askBroker(stack, 'a/files', 'ida')).status).toBe(200)
    server.before = undefined
    fail()
    expect(await answer).toMatchObject({ status: 503, error: 'temporarily_unavailable' })
    expect(await accountOf(askBroker(stack, key, 'ida'))).toBe('ida-upstream')
  })

  test('an unlink in the middle of a refresh revokes the new tokens', async () => {
    await linkUntilExpired('jon')
    const hold = holdAnswer()
    const answer = askBroker(stack, key, 'jon')
    await eventually(() => hold.reached)
    const newest = server.issued.slice(-2)
    await (await stack.clientAs('jon')).links.remove(key)
    const rows = () => sql('select state from account_tokens where name = $1', [nameOf('jon')])
    await eventually(async () => expect(await rows()).toEqual([{ state: 'unlinked' }]))
    hold.release()
    expect((await answer).error).toBe('invalid_grant')
    await eventually(async () => expect(await rows()).toEqual([]))
    const revoked = server.requests
      .filter(({ path }) => path === '/token/revocation')
      .map(({ token }) => token)
    expect(revoked.sort()).toEqual(newest.sort())
  })
})

describe('encryption', () => {
  test("one person's row is of no use as another's", async () => {
    for (const person of ['kim', 'mallory']) await linkAccount(stack, server, key, person)
    const names = [nameOf('kim'), nameOf('mallory')]
    await sql(
      'update account_tokens set sealed = (select sealed from account_tokens where name = $1) where name = $2',
      names,
    )
    expect(await askBroker(stack, key, 'mallory')).toMatchObject({
      status: 503,
      error_description: expect.stringContaining('damaged'),
    })
    await sql('delete from account_tokens where name = $1', [nameOf('mallory')])
  })

  test('the key is rotated with no one linking again, and a missing key ends no link', async () => {
    await linkAccount(stack, server, key, 'lea')
    const { tokenBroker: broker } = stack.services
    const [old, fresh] = [stack.environment.TOOLPLANE_BROKER_KEYS, 'n'.repeat(32)]
    const health = async () =>
      (await stack.client.health({ route: key })).checks.find(({ name }) => name === 'token-broker')
    const restart = async (...keys) => {
      await broker.start({ TOOLPLANE_BROKER_KEYS: keys.join(',') })
      await stack.ready()
    }

    await restart(fresh)
    expect((await askBroker(stack, key, 'lea')).status).toBe(503)
    await eventually(async () => expect((await health()).detail).toContain('a key that it lacks'))
    await restart(fresh, old)
    await eventually(async () => expect((await health()).detail).toBe('all accounts are on its first key'))
    await restart(fresh)
    expect(await accountOf(askBroker(stack, key, 'lea'))).toBe('lea-upstream')
  })
})
