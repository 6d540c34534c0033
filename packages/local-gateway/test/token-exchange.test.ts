// Holds the local gateway's `oauthTokenExchange` and agentgateway's to the same cases.
import { text } from 'node:stream/consumers'
import { serveHttp } from '@toolplane/dev-env/serve-http'
import { startLocalGateway } from '@toolplane/local-gateway'
import { mcpRoutesOf } from '@toolplane/proxy-config'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { testLog } from '../../../test/support/log.ts'
import { initialize, postMcp } from '../../../test/support/mcp-client.ts'
import { startProxy } from '../../../test/support/proxy.ts'
import { agentgatewayBin } from '../../../test/support/shared.ts'
import { startUpstream } from '../../../test/support/upstream.ts'
import { renderTokenExchange } from '../../proxy-config/src/render-caller-token.ts'
import { jwtAuth, tableOf } from '../../proxy-config/test/tables.ts'
import { startRig } from './rig.ts'

const accessToken = 'urn:ietf:params:oauth:token-type:access_token'
const granted = { access_token: 'own', token_type: 'Bearer', expires_in: 60 }

/** Each is sent twice. `asked` is how often the token endpoint then hears of it. */
const cases = [
  { name: 'a token is cached', body: granted, gives: 200, asked: 1 },
  { name: 'so is one with no lifetime', body: { ...granted, expires_in: undefined }, gives: 200, asked: 1 },
  { name: 'one that ends within 15 s is not', body: { ...granted, expires_in: 15 }, gives: 200, asked: 2 },
  {
    name: "nor is one for a caller's token that does",
    body: granted,
    lifetimeSeconds: 14,
    gives: 200,
    asked: 2,
  },
  { name: 'a lifetime must be a whole number', body: { ...granted, expires_in: 59.5 }, gives: 500, asked: 2 },
  { name: 'a token must be a bearer', body: { ...granted, token_type: 'DPoP' }, gives: 500, asked: 2 },
  {
    name: 'it must be an access token',
    body: { ...granted, issued_token_type: 'urn:ietf:params:oauth:token-type:jwt' },
    gives: 500,
    asked: 2,
  },
  { name: 'a refusal is not cached', status: 400, body: { error: 'invalid_grant' }, gives: 500, asked: 2 },
  { name: 'nor is a failure', status: 502, body: {}, gives: 500, asked: 2 },
]

const proxies = [
  { name: 'the local gateway', start: (configFile) => startLocalGateway({ configFile, log: testLog }) },
  { name: 'the real agentgateway', start: startProxy, real: true },
]

for (const { name, start, real } of proxies) {
  describe.skipIf(real && !agentgatewayBin)(name, () => {
    let [rig, upstream, endpoint, current, table] = []
    const forms = []

    beforeAll(async () => {
      ;[rig, upstream] = await Promise.all([startRig(start), startUpstream()])
      endpoint = await serveHttp(async (request, response) => {
        const form = Object.fromEntries(new URLSearchParams(await text(request)))
        forms.push({ ...form, path: request.url, authorization: request.headers.authorization })
        response.writeHead(current.status ?? 200, { 'content-type': 'application/json' })
        response.end(JSON.stringify(current.body))
      })
      table = tableOf(jwtAuth(rig.issuer.url), [{ name: 'docs', url: upstream.url }])
      const agent = { address: new URL(endpoint.url).host, token: 'relay' }
      await rig.serve(table, (config) => {
        mcpRoutesOf(config)[0].policies.backendAuth = {
          oauthTokenExchange: renderTokenExchange(table.routes[0], agent),
        }
      })
    })
    afterAll(() => Promise.all([rig.stop(), upstream.stop(), endpoint.stop()]))

    test.each(cases)('$name', async (given) => {
      current = given
      forms.length = upstream.requests.length = 0
      const token = await rig.issuer.token(`user:${cases.indexOf(given)}`, given)
      const open = async () => (await postMcp(rig.url('docs'), initialize, { token })).status
      expect([await open(), await open(), forms.length]).toEqual([given.gives, given.gives, given.asked])
      expect(upstream.requests.map(({ headers }) => headers.authorization)).toEqual(
        given.gives === 200 ? ['Bearer own', 'Bearer own'] : [],
      )
      expect(forms[0]).toEqual({
        path: '/_token',
        authorization: `Basic ${btoa('proxy:relay')}`,
        grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
        subject_token: token,
        subject_token_type: accessToken,
        requested_token_type: accessToken,
        audience: table.routes[0].fingerprint,
        links: '',
      })
    })
  })
}
