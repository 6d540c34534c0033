import { readdir, readFile, writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from '@modelcontextprotocol/client'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { freePort, loopback } from '@toolplane/dev-env/ports'
import { routeService } from '@toolplane/route-service'
import { constantCase, mapKeys } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { parse } from 'yaml'
import { button, link, noBrowser, startBrowser } from '../support/browser.ts'
import { eventually } from '../support/eventually.ts'
import { untilToolsCount } from '../support/file-tools.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'
import { oauthClient } from '../support/oauth-client.ts'
import { standIns } from '../support/providers/stand-ins.ts'
import { repositoryRoot, runCommand, startCommand } from '../support/run-command.ts'
import { startStack } from '../support/stack.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let browser
beforeAll(async () => {
  ;[stack, browser] = await Promise.all([startStack(), noBrowser ? undefined : startBrowser()])
  await stack.apply(
    // Google's tokens hold no groups.
    team('developers', ['group:eng', 'user:alice@example.com']),
    route('docs', stack.keep(await startUpstream()).url),
    grant('docs', 'docs', ['team:developers']),
    manifest('ClusterRoleGrant', 'developers', { role: 'editor', subjects: ['team:developers'] }),
  )
  await untilToolsCount(stack, 'docs')
})
afterAll(() => Promise.all([browser?.stop(), stack?.stop()]))

/** The chart's values under a heading of the manual, with other addresses. */
async function recipe(heading, addresses) {
  const page = await readFile(join(repositoryRoot, 'docs/identity-providers.md'), 'utf8')
  const [, values] = page.split(`\n## ${heading}\n`)[1].match(/```yaml\n(.*?)```/s)
  return parse(Object.entries(addresses).reduce((text, [from, to]) => text.replaceAll(from, to), values))
}

/** As the chart maps them. */
const settingsOf = ({
  auth: { issuer, identityClaim, groupsClaim },
  api: { consoleClientSecret, ...api },
}) => ({
  ...mapKeys(
    { issuer, identityClaim, groupsClaim, audience: 'toolplane-api', jwksUrl: '', ...api },
    (_, name) => constantCase(`toolplane ${name.startsWith('console') ? '' : 'api'} ${name}`),
  ),
  TOOLPLANE_API_REQUIRED_CLAIMS: JSON.stringify(api.requiredClaims),
  TOOLPLANE_CONSOLE_CLIENT_SECRET: consoleClientSecret && 'the-secret',
})

/** The official client, with the entry that `connect` writes for Claude Code. */
async function signedInClient({ url, oauth }) {
  const { authProvider, saved } = oauthClient(
    `http://localhost:${oauth.callbackPort}/callback`,
    oauth.clientId,
  )
  const transport = () => new StreamableHTTPClientTransport(new URL(url), { authProvider })
  const client = new Client({ name: 'test', version: '1.0.0' })
  onTestFinished(() => client.close())
  const first = transport()
  await expect(client.connect(first)).rejects.toThrow(UnauthorizedError)
  const { headers } = await fetch(saved.signInUrl, { redirect: 'manual' })
  await first.finishAuth(new URL(headers.get('location')).searchParams)
  await client.connect(transport())
  return client
}

describe.each([
  { heading: 'Microsoft Entra ID', standIn: 'entra', subject: 'user:alice', revokes: 0, endsSession: 1 },
  { heading: 'Amazon Cognito', standIn: 'cognito', subject: 'user:alice', revokes: 1, endsSession: 1 },
  { heading: 'Okta', standIn: 'okta', subject: 'user:alice', revokes: 1, endsSession: 1 },
  { heading: 'Auth0', standIn: 'auth0', subject: 'user:auth0|alice', revokes: 1, endsSession: 1 },
  { heading: 'Google', standIn: 'google', subject: 'user:alice@example.com', revokes: 1, endsSession: 0 },
])('the recipe for $heading', ({ heading, standIn, subject, revokes, endsSession }) => {
  let provider
  let service
  let values
  let api
  let loginPort
  const configure = (policy) => {
    const { jwksUrl: _, ...auth } = values.auth
    const base = { auth, publicUrl: stack.endpoints.gateway, agentContext: 'optional' }
    return stack.apply(manifest('GatewayPolicy', defaultGatewayKey, { ...base, ...policy }))
  }

  beforeAll(async () => {
    const address = `${loopback}:${await freePort()}`
    const { gateway } = stack.endpoints
    api = `http://${address}`
    loginPort = `${await freePort()}`
    provider = await standIns[standIn]({
      gateway,
      api: { url: api, loginRedirect: `http://localhost:${loginPort}/callback` },
    })
    values = await recipe(heading, {
      ...provider.hosts,
      'https://mcp.example.com': gateway,
      'https://toolplane.example.com': api,
    })
    await configure(values.gateway?.policy)
    service = await stack.addService(routeService, { TOOLPLANE_API_ADDRESS: address, ...settingsOf(values) })
    await eventually(() => !service.running.unready())
  })
  afterAll(async () => {
    await service?.stop()
    await provider?.stop()
  })

  async function login(...flags) {
    const env = { HOME: await temporaryDirectory(), TOOLPLANE_API: api }
    const command = await startCommand(['login', '--port', loginPort, ...flags], /^ {2}http/, env)
    onTestFinished(() => void command.stop())
    await fetch(command.readyLine.trim())
    const code = await command.ended()
    return { code, printed: command.lines.join('\n'), env, run: (...words) => runCommand(words, { env }) }
  }

  test('login signs in and renews, connect gives an entry that works, and logout ends it', async () => {
    const { code, printed, env, run } = await login()
    expect([code, printed]).toEqual([0, expect.stringContaining(`Signed in to ${api} as ${subject}.`)])
    const [file] = (await readdir(env.HOME, { recursive: true })).filter((name) => name.endsWith('.json'))
    const saved = JSON.parse(await readFile(join(env.HOME, file), 'utf8'))
    await writeFile(join(env.HOME, file), JSON.stringify({ ...saved, accessToken: 'expired', renewAt: 1 }))

    const entry = await eventually(async () => JSON.parse((await run('connect')).stdout).mcpServers.toolplane)
    if (standIn !== 'google') {
      const { content } = await (await signedInClient(entry)).callTool({ name: 'docs__get_doc' })
      expect(content[0].text).toBe('called get_doc')
    }

    expect(await run('logout')).toMatchObject({ code: 0 })
    expect(provider.seen.revocations).toBe(revokes)
  })

  test.skipIf(noBrowser)(`the console signs in, renews and signs out${noBrowser}`, async () => {
    const { refreshes } = provider.seen
    const { page, faults } = await browser.open(`${api}/routes/default/docs/grants`)
    await button(page, 'Sign in').click()
    await link(page, 'Grant access').waitFor()
    expect(provider.seen.refreshes).toBeGreaterThan(refreshes)
    await button(page, 'Sign out').click()
    await button(page, 'Sign in').waitFor()
    expect([provider.seen.logouts, faults]).toEqual([endsSession, []])
    await page.close()
  })

  const oauth = { clientId: 'MCP_CLIENT_ID', callbackPort: 8251 }
  const atMcp = () => signedInClient({ url: `${stack.endpoints.gateway}/mcp`, oauth })

  if (standIn === 'entra') {
    test('login also works with a browser, and not with the default scopes', async () => {
      expect((await login('--browser')).code).toBe(0)
      expect(await login('--scope', 'openid profile email')).toMatchObject({
        code: 3,
        printed: expect.stringContaining('the API refused the token'),
      })
    })

    test('a client gets no token from a gateway that names no scopes', async () => {
      await configure({})
      await expect(atMcp()).rejects.toThrow('AADSTS900144')
    })
  }

  if (standIn === 'cognito') {
    test("a client signs in at a route's own URL", async () => {
      const client = await signedInClient({ url: stack.routeUrl('docs'), oauth })
      expect((await client.callTool({ name: 'get_doc' })).content[0].text).toBe('called get_doc')
    })
  }

  if (standIn === 'google') {
    test("an MCP client's opaque token is refused", async () => {
      await configure({ signIn: { scopes: ['openid', 'email'] } })
      await expect(atMcp()).rejects.toThrow(UnauthorizedError)
    })

    test("the client's secret stays in the API, and gets a stranger no token", async () => {
      expect(await (await fetch(`${api}/console.json`)).text()).not.toContain('the-secret')
      const body = new URLSearchParams({ grant_type: 'client_credentials' })
      const response = await fetch(`${api}/console/token`, { method: 'POST', body })
      expect([response.status, (await response.json()).error]).toEqual([400, 'invalid_request'])
    })

    test('a request with another state does not end a login', async () => {
      const command = await startCommand(['login', api, '--port', loginPort], /^ {2}http/, {
        HOME: await temporaryDirectory(),
      })
      onTestFinished(() => void command.stop())
      expect((await fetch(`http://${loopback}:${loginPort}/callback?code=x&state=y`)).status).toBe(404)
      await fetch(command.readyLine.trim())
      expect(await command.ended()).toBe(0)
    })
  }
})
