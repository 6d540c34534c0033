import { createClient } from '@toolplane/client'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { routeService } from '@toolplane/route-service'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { button, link, noBrowser, row, seriousAxeFindings, startBrowser } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { keycloakTimeout, startTestKeycloak } from '../support/keycloak.ts'
import { manifest, route, team } from '../support/manifests.ts'
import { connectMcp, toolNames } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { defaultUrl, textOf } from '../toolsets/support.ts'
import { addCatalogued, policy, refusal } from './support.ts'

const mapper = (type, config) => ({
  name: type,
  protocol: 'openid-connect',
  protocolMapper: type,
  config: { 'access.token.claim': 'true', ...config },
})
const client = (clientId, audience, more = {}) => ({
  clientId,
  publicClient: true,
  directAccessGrantsEnabled: true,
  protocolMappers: [
    mapper('oidc-audience-mapper', { 'included.custom.audience': audience }),
    mapper('oidc-group-membership-mapper', { 'claim.name': 'groups', 'full.path': 'false' }),
  ],
  ...more,
})
const person = (id, groups = []) => ({
  id,
  username: id,
  groups,
  enabled: true,
  firstName: id,
  lastName: 'Sample',
  email: `${id}@example.com`,
  credentials: [{ type: 'password', value: 'password' }],
})

describe.skipIf(noBrowser)(`requests in the console, behind Keycloak${noBrowser}`, () => {
  let origin
  let keycloak
  let stack
  let browser
  let manifests
  beforeAll(async () => {
    const address = `${loopback}:${await freePort()}`
    origin = `http://${address}`
    ;[keycloak, stack, browser] = await Promise.all([
      startTestKeycloak({
        realm: 'main',
        accessTokenLifespan: 900,
        groups: [{ name: 'dev' }],
        users: [person('ann', ['/dev']), person('sam')],
        clients: [
          client('app', 'tool-gateway'),
          client('console', 'toolplane-api', { redirectUris: [`${origin}/signed-in`], webOrigins: [origin] }),
        ],
      }),
      startStack(),
      startBrowser(),
    ])
    const { running } = await stack.addService(routeService, {
      TOOLPLANE_API_ADDRESS: address,
      TOOLPLANE_CONSOLE_URL: origin,
      TOOLPLANE_API_ISSUER: keycloak.issuer,
      TOOLPLANE_API_JWKS_URL: `${keycloak.issuer}/protocol/openid-connect/certs`,
      TOOLPLANE_CONSOLE_CLIENT_ID: 'console',
    })
    await eventually(() => !running.unready())
    const { url } = stack.keep(await startUpstream())
    await addCatalogued(stack, 'a/docs', url)
    manifests = [
      route('a/docs', url),
      policy('a/ask', 'docs', { maxDuration: '15s' }),
      policy('a/glass', 'docs', { tools: ['get_secret'], selfApprove: true }),
    ]
    await stack.apply(
      manifests,
      team('sre', ['user:sam']),
      manifest('GatewayPolicy', 'tool-gateway/default', { auth: { issuer: keycloak.issuer } }),
    )
  }, keycloakTimeout)
  afterAll(() => Promise.all([browser?.stop(), stack?.stop(), keycloak?.stop()]))

  const tokenOf = (client_id) =>
    keycloak.token({ grant_type: 'password', client_id, username: 'ann', password: 'password' })

  async function signedIn(name, url) {
    const opened = await browser.open(url)
    await button(opened.page, 'Sign in').click()
    await opened.page.locator('#username').fill(name)
    await opened.page.locator('#password').fill('password')
    await opened.page.keyboard.press('Enter')
    return opened
  }

  test('a refused person follows the link and asks, another approves, and the running client has the tool until it ends', async () => {
    const token = await tokenOf('app')
    const mcp = await eventually(() => connectMcp(defaultUrl(stack), { token }))
    stack.keep({ stop: () => mcp.close() })
    let changes = 0
    mcp.setNotificationHandler('notifications/tools/list_changed', () => void changes++)
    const call = () => mcp.callTool({ name: 'a_docs__delete_doc' })
    const [address] = /http\S+/.exec(textOf(await call()))

    const [ann, sam] = await Promise.all([signedIn('ann', address), signedIn('sam', origin)])
    expect(await ann.page.getByLabel('Tools', { exact: true }).inputValue()).toBe('delete_doc')
    await ann.page.getByLabel('Reason').fill('<b>INC-1</b>')
    expect(await seriousAxeFindings(ann.page)).toEqual([])
    await button(ann.page, 'Send request').click()
    await button(ann.page, 'Cancel request').waitFor()

    await sam.page.getByRole('heading', { name: 'My tools' }).waitFor()
    expect(await link(sam.page, 'Routes').count()).toBe(0)
    await sam.page.getByRole('link', { name: /^Requests/ }).click()
    await link(row(sam.page, 'user:ann'), 'Review').click()
    expect(await sam.page.getByLabel('What they would gain').innerText()).toMatch(
      /until .* gain\s+delete_doc$/,
    )
    await sam.page.getByText('<b>INC-1</b>').waitFor()
    expect(await seriousAxeFindings(sam.page)).toEqual([])
    await button(sam.page, 'Approve').click()

    await eventually(() => changes > 0)
    expect(await toolNames(mcp)).toEqual(['a_docs__delete_doc'])
    // The Toolset may have heard of the grant before the bridge has.
    expect((await stack.client.apply(manifests, { prune: ['a'], wait: 'enforced' })).changes).toEqual([])
    expect(textOf(await call())).toBe('called delete_doc')
    const [{ spec }] = (await stack.client.list('ToolGrant')).items
    await eventually(() => Date.now() >= Date.parse(spec.expiresAt))
    expect(textOf(await call())).toContain(address)
    await eventually(async () => changes > 1 && (await toolNames(mcp)).length === 0)

    await ann.page.getByText('Approved by').waitFor()
    await link(ann.page, 'My tools').click()
    await link(row(ann.page, 'Refused').first(), 'Why?').waitFor()
    expect(await seriousAxeFindings(ann.page)).toEqual([])
    await link(row(ann.page, 'Refused').first(), 'Why?').click()
    await link(ann.page, 'Ask for access').waitFor()
    expect([ann.faults, sam.faults]).toEqual([[], []])
  }, 180_000)

  test('breaking the glass works after a sign-in in the browser, and not with a token got another way', async () => {
    const asked = { route: 'a/docs', tools: ['get_secret'], duration: '1h', reason: 'outage' }
    const { requests } = createClient({ url: origin, token: await tokenOf('console') })
    const stale = await requests.ask(asked).catch((error) => error)
    expect(stale).toMatchObject(refusal(403, /saved login/))

    const { page, faults } = await signedIn('ann', `${origin}/request/a/docs?tool=get_secret`)
    // In place of waiting for this sign-in to grow old.
    await page.route(
      '**/v1/requests',
      (route) => route.fulfill({ status: 403, contentType: 'application/problem+json', json: stale.problem }),
      { times: 1 },
    )
    await page.getByLabel('Reason').fill('outage')
    await button(page, 'Break the glass').click()
    await button(page, 'Sign in again').click()
    await page.locator('#password').fill('password')
    await page.keyboard.press('Enter')
    await button(page, 'Break the glass').click()
    await page.getByText('Access ends').waitFor()
    expect((await requests.list()).items[0]).toMatchObject({ ...asked, state: 'approved', breakGlass: true })
    expect(faults).toEqual([])
  }, 180_000)
})
