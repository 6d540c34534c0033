import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import { splitKey } from '@toolplane/model'
import { gatewayBrokerSecret } from '@toolplane/service-kit'
import { grant, manifest, named, route } from './manifests.ts'
import { startUpstream } from './upstream.ts'

const metadataPath = '/.well-known/oauth-protected-resource/mcp'

/** An MCP server that takes only that authorization server's tokens for itself. Its tool `whoami` names their account. */
export async function startProtectedUpstream(server) {
  const holderOf = async (headers) => {
    const found = await server.introspect(headers.authorization?.replace('Bearer ', '') ?? 'none')
    return found?.resource === upstream.url ? found.account : undefined
  }
  const upstream = await startUpstream({
    tools: ['whoami'],
    onCall: async (_, { requestInfo }) => ({
      content: [{ type: 'text', text: await holderOf(requestInfo.headers) }],
    }),
    async intercept({ url, headers }, response) {
      if (url === metadataPath) {
        response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(upstream.metadata))
        return true
      }
      if (await holderOf(headers)) return false
      const challenge = `Bearer resource_metadata="${new URL(metadataPath, upstream.url)}"`
      response.writeHead(401, { 'www-authenticate': challenge }).end()
      return true
    },
  })
  const metadata = {
    resource: upstream.url,
    authorization_servers: [server.issuer],
    scopes_supported: ['notes'],
  }
  return Object.assign(upstream, { metadata })
}

/** An entry for a GatewayPolicy's `authorizationServers`. */
export const serverEntry = (name: string, { issuer }, namespaces: string[], more = {}) => ({
  name,
  issuer,
  namespaces,
  hosts: ['127.0.0.1'],
  ...more,
})

/** A route with `mode: oauth`, granted to these subjects. */
export const oauthRoute = (key: string, url: string, authorizationServer: string, subjects = ['user:*']) => [
  route(key, url),
  manifest('RoutePolicy', key, { upstreamAuth: { mode: 'oauth', authorizationServer } }),
  grant(key, named(key).name, subjects),
]

/** Links a person, with no browser. Their account at the server is NAME-upstream. */
export async function linkAccount(stack, server, key: string, person: string) {
  const { links } = await stack.clientAs(person)
  const { authorizationUrl } = await links.begin(key)
  return links.finish(await server.authorize(authorizationUrl, `${person}-upstream`))
}

/** Asks a broker for a person's token, as a gateway does. */
export async function askBroker(stack, key: string, person: string, given = {}) {
  const { gateway = defaultGatewayKey, address = stack.environment.TOOLPLANE_BROKER_BIND, form } = given
  const {
    secret = gatewayBrokerSecret(stack.environment.TOOLPLANE_BROKER_ROOT_SECRET, splitKey(gateway).namespace),
  } = given
  const response = await fetch(`http://${address}/token`, {
    method: 'POST',
    signal: given.signal,
    headers: { authorization: `Basic ${btoa(`${encodeURIComponent(gateway)}:${secret}`)}` },
    body: new URLSearchParams({
      grant_type: 'urn:ietf:params:oauth:grant-type:token-exchange',
      subject_token: await stack.token(person),
      audience: key,
      fingerprint: stack.world().route(key)?.served?.config.fingerprint,
      ...form,
    }),
  })
  return { status: response.status, ...(await response.json()) }
}
