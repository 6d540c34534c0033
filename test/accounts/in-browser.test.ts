import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { Bus } from '@toolplane/events'
import { routeService } from '@toolplane/route-service'
import { createLogger } from '@toolplane/service-kit'
import { tokenBroker } from '@toolplane/token-broker'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { startAuthorizationServer } from '../support/authorization-server.ts'
import { button, noBrowser, seriousAxeFindings, startBrowser } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { keycloakTimeout, startTestKeycloak } from '../support/keycloak.ts'
import { oauthRoute, serverEntry, startProtectedUpstream } from '../support/linked-accounts.ts'
import { testLog } from '../support/log.ts'
import { manifest } from '../support/manifests.ts'
import { connectMcp, initialize, postMcp, toolNames } from '../support/mcp-client.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'

const key = 'a/notes'
const whoami = 'a_notes__whoami'
const people = ['alice', 'bob']

const clientFor = (clientId: string, audience: string, more: object) => ({
  clientId,
  publicClient: true,
  protocolMappers: [
    {
      name: 'audience',
      protocol: 'openid-connect',
      protocolMapper: 'oidc-audience-mapper',
      config: { 'access.token.claim': 'true', 'included.custom.audience': audience },
    },
  ],
  ...more,
})

const realmFor = (origin: string) => ({
  realm: 'main',
  accessTokenLifespan: 3600,
  users: people.map((name) => ({
    id: name,
    username: name,
    enabled: true,
    firstName: name,
    lastName: 'Sample',
    email: `${name}@example.com`,
    credentials: [{ type: 'password', value: 'password' }],
  })),
  clients: [
    clientFor('console', 'toolplane-api', { redirectUris: [`${origin}/signed-in`], webOrigins: [origin] }),
    clientFor('mcp', 'tool-gateway', { directAccessGrantsEnabled: true }),
  ],
})

describe.skipIf(noBrowser)(`people of Keycloak link accounts at another server${noBrowser}`, () => {
  const logged: string[] = []
  const overheard: string[] = []
  const pages = {}
  let origin
  let keycloak
  let stack
  let browser
  let server
  let brokers
  let gateways

  beforeAll(async () => {
    const [address, secondBroker] = [`${loopback}:${await freePort()}`, `${loopback}:${await freePort()}`]
    origin = `http://${address}`
    const log = createLogger('debug', { write: (line) => logged.push(line) })
    ;[keycloak, stack, browser] = await Promise.all([
      startTestKeycloak(realmFor(origin)),
      startStack({ log, environment: { TOOLPLANE_CONSOLE_URL: origin } }),
      startBrowser(),
    ])
    const bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
    stack.keep({ stop: () => bus.close() })
    await eventually(() =>
      bus.connection.subscribe('>', { callback: (_, message) => overheard.push(message.string()) }),
    )

    await stack.addService(routeService, {
      TOOLPLANE_API_ADDRESS: address,
      TOOLPLANE_API_ISSUER: keycloak.issuer,
      TOOLPLANE_API_JWKS_URL: `${keycloak.issuer}/protocol/openid-connect/certs`,
      TOOLPLANE_CONSOLE_CLIENT_ID: 'console',
    })
    brokers = [
      stack.services.tokenBroker,
      await stack.addService(tokenBroker, { TOOLPLANE_BROKER_BIND: secondBroker }),
    ]
    const replica = await stack.addGatewayReplica({ TOOLPLANE_BROKER_ADDRESS: secondBroker })
    gateways = [stack.endpoints.gateway, replica.url]
    await eventually(() => !replica.agent.running.unready() && replica.toolsets.running.leased())

    server = stack.keep(await startAuthorizationServer())
    const upstream = stack.keep(await startProtectedUpstream(server))
    await stack.apply(
      manifest('GatewayPolicy', defaultGatewayKey, {
        auth: { issuer: keycloak.issuer },
        authorizationServers: [serverEntry('notes', server, ['a'])],
      }),
      oauthRoute(key, upstream.url, 'notes'),
    )
  }, keycloakTimeout)
  afterAll(() => Promise.all([browser?.stop(), stack?.stop(), keycloak?.stop()]))

  const tokenOf = (username: string) =>
    keycloak.token({ grant_type: 'password', client_id: 'mcp', username, password: 'password' })

  async function toolsetOf(person: string, gateway = gateways[0]) {
    const mcp = await connectMcp(`${gateway}/mcp`, { token: await tokenOf(person) })
    stack.keep({ stop: () => mcp.close() })
    return mcp
  }

  const seenAs = async (mcp) => (await mcp.callTool({ name: whoami })).content[0].text
  const refusalOf = async (person: string) =>
    (await postMcp(stack.routeUrl(key), initialize, { token: await tokenOf(person) })).message.error

  async function signIn(person: string, url: string) {
    const opened = await browser.open(url)
    await button(opened.page, 'Sign in').click()
    await opened.page.locator('#username').fill(person)
    await opened.page.locator('#password').fill('password')
    await opened.page.keyboard.press('Enter')
    return opened
  }

  async function allow(page, account: string) {
    await page.getByLabel('Account').fill(account)
    await button(page, 'Allow').click()
  }

  test("a person who is tricked into following another's attempt links nothing", async () => {
    const { page } = await signIn('bob', `${origin}/link/${key}`)
    const leaving = page.waitForRequest((request) => request.url().startsWith(`${server.issuer}/auth?`))
    await button(page, 'Link account').click()
    const bait = (await leaving).url()

    const victim = (await signIn('alice', `${origin}/link/${key}`)).page
    await button(victim, 'Link account').waitFor()
    await victim.goto(bait)
    await allow(victim, 'alice-upstream')
    await victim.getByText('Someone else began this attempt').waitFor()
    expect(server.issued).toEqual([])
  }, 180_000)

  test('two link in Chromium, and through one Toolset the server sees each as themselves', async () => {
    server.tokenSeconds = 12
    for (const person of people) {
      const mcp = await toolsetOf(person)
      expect(await toolNames(mcp)).not.toContain(whoami)
      const { message, data } = await refusalOf(person)
      expect(data.reason).toBe('account_not_linked')

      const { page, faults } = await signIn(person, /http:\S+\/link\/a\/notes/.exec(message)[0])
      await button(page, 'Link account').waitFor()
      expect(await seriousAxeFindings(page)).toEqual([])
      await button(page, 'Link account').click()
      await allow(page, `${person}-upstream`)
      await page.getByText('Your account is linked').waitFor()
      expect([page.url(), faults]).toEqual([`${origin}/link/${key}`, []])
      pages[person] = page

      expect(await toolNames(mcp)).toEqual([whoami])
      expect(await seenAs(mcp)).toBe(`${person}-upstream`)
    }
  }, 180_000)

  test('so it does after their tokens have expired and both brokers have restarted', async () => {
    server.tokenSeconds = 3600
    const earlier = [...server.issued]
    await Promise.all(brokers.map((broker) => broker.start()))
    await eventually(async () => !(await Promise.all(earlier.map(server.introspect))).some(Boolean))
    const before = server.refreshes().length
    for (const person of people) {
      const sessions = await Promise.all(gateways.map((gateway) => toolsetOf(person, gateway)))
      expect(await Promise.all(sessions.map(seenAs))).toEqual(gateways.map(() => `${person}-upstream`))
    }
    expect(server.refreshes().slice(before)).toMatchObject([{ status: 200 }, { status: 200 }])
  }, 180_000)

  test('one unlinks on the page: their calls are refused though the gateway has their token, and the other goes on', async () => {
    await button(pages.alice, 'Unlink').click()
    await button(pages.alice, 'Link account').waitFor()
    expect((await refusalOf('alice')).data.reason).toBe('account_not_linked')
    expect(await seenAs(await toolsetOf('bob'))).toBe('bob-upstream')
  })

  test('no token is in the database, on NATS, in a log or in an answer of the API', async () => {
    const sql = (text: string) => query(stack.environment.DATABASE_URL, text)
    const tables = await sql("select tablename from pg_tables where schemaname = 'public'")
    const rows = await Promise.all(tables.map(({ tablename }) => sql(`select t::text from ${tablename} t`)))
    const headers = { authorization: `Bearer ${stack.endpoints.token}` }
    const answers = await Promise.all(
      ['history', 'export', 'decisions'].map(async (path) =>
        (await fetch(`${stack.endpoints.api}/v1/${path}`, { headers })).text(),
      ),
    )
    const places = {
      rows: JSON.stringify(rows),
      nats: overheard.join(),
      logs: logged.join(),
      answers: answers.join(),
    }
    // Each place has seen the linking, so its silence means something.
    for (const [place, text] of Object.entries(places))
      expect(text, place).toContain(place === 'logs' ? 'token-broker' : 'AccountLink')
    expect(server.issued.length).toBeGreaterThanOrEqual(8)

    // In base64, a token has one of three forms.
    const forms = (token: string) => [
      token,
      ...[0, 1, 2].map((shift) => Buffer.from(token.slice(shift, shift + 30)).toString('base64url')),
    ]
    const found = Object.entries(places).filter(([, text]) =>
      server.issued.flatMap(forms).some((form) => text.includes(form)),
    )
    expect(found.map(([place]) => place)).toEqual([])
  })
})
