import type { SignIn } from '@toolplane/model'
import { defaultServerId, splitKey } from '@toolplane/model/schemaless'

export interface Entry {
  name: string
  url: string
  headers?: Record<string, string>
  signIn?: SignIn
}

type Server = Omit<Entry, 'name'>

interface ClientFormat {
  file: string
  text(entry: Entry): string
  /** What the issuer must allow for a client that was registered beforehand. */
  redirect(signIn: SignIn): string
}

const portOf = ({ callbackPort = 8251 }: SignIn) => callbackPort
const onLocalhost = (path: string) => (signIn: SignIn) => `http://localhost:${portOf(signIn)}${path}`
const oauthCallback = onLocalhost('/oauth/callback')
const codexCallback = (signIn: SignIn) => `http://127.0.0.1:${portOf(signIn)}/callback`

const json =
  (section: string, server: (entry: Server) => object, key = (name: string) => name) =>
  ({ name, ...rest }: Entry) =>
    JSON.stringify({ [section]: { [key(name)]: server(rest) } }, null, 2)

/** Its file can only start programs, so mcp-remote stands between. The token stays off its command line. */
const throughMcpRemote = ({ url, headers, signIn }: Server) => ({
  command: 'npx',
  args: [
    ...['-y', 'mcp-remote', url],
    ...(signIn?.clientId
      ? [`${portOf(signIn)}`, '--static-oauth-client-info', JSON.stringify({ client_id: signIn.clientId })]
      : []),
    ...(signIn?.scopes
      ? ['--static-oauth-client-metadata', JSON.stringify({ scope: signIn.scopes.join(' ') })]
      : []),
    // Without it, it exits on any http:// URL but those of a few local names.
    ...(url.startsWith('http:') ? ['--allow-http'] : []),
    // biome-ignore lint/suspicious/noTemplateCurlyInString: mcp-remote expands it
    ...(headers ? ['--header', 'Authorization:${AUTHORIZATION}'] : []),
  ],
  env: headers && { AUTHORIZATION: headers.Authorization },
})

// A JSON string is a TOML string too.
const toml = ({ name, url, headers, signIn }: Entry): string =>
  [
    `[mcp_servers.${JSON.stringify(name)}]`,
    `url = ${JSON.stringify(url)}`,
    ...(headers ? [`http_headers = { Authorization = ${JSON.stringify(headers.Authorization)} }`] : []),
    ...(signIn?.scopes ? [`scopes = ${JSON.stringify(signIn.scopes)}`] : []),
    ...(signIn?.clientId
      ? [
          `[mcp_servers.${JSON.stringify(name)}.oauth]`,
          `client_id = ${JSON.stringify(signIn.clientId)}`,
          `callback_url = "${codexCallback(signIn)}"`,
          `callback_port = ${portOf(signIn)}`,
        ]
      : []),
  ].join('\n')

/** Claude Code loads no server that has the name of one of its own. */
const unreserved = (name: string) =>
  ['workspace', 'computer-use', 'claude-in-chrome'].includes(name) ? `${name}-tools` : name

/** Gemini CLI's own policies take a server's name to end at its first underscore, and would then miss it. */
const withoutUnderscores = (name: string) => name.replaceAll('_', '-')

const forClaudeCode = ({ signIn, ...server }: Server) => ({
  type: 'http',
  ...server,
  oauth: signIn && {
    ...(signIn.clientId && { clientId: signIn.clientId, callbackPort: portOf(signIn) }),
    scopes: signIn.scopes?.join(' '),
  },
})

const forCursor = ({ signIn, ...server }: Server) => ({
  ...server,
  auth: signIn?.clientId && { CLIENT_ID: signIn.clientId, scopes: signIn.scopes },
})

const forGemini = ({ url, headers, signIn }: Server) => ({
  httpUrl: url,
  headers,
  oauth: signIn && {
    enabled: true,
    ...(signIn.clientId && { clientId: signIn.clientId, redirectUri: oauthCallback(signIn) }),
    scopes: signIn.scopes,
  },
})

/** It takes its scopes from the gateway's 401. */
const forVsCode = ({ signIn, ...server }: Server) => ({
  type: 'http',
  ...server,
  oauth: signIn?.clientId && { clientId: signIn.clientId },
})

const forWindsurf = (server: Server) =>
  server.signIn?.clientId ? throughMcpRemote(server) : { serverUrl: server.url, headers: server.headers }

export const clientFormats = {
  'claude-code': {
    file: '.mcp.json',
    text: json('mcpServers', forClaudeCode, unreserved),
    redirect: onLocalhost('/callback'),
  },
  'claude-desktop': {
    file: 'claude_desktop_config.json',
    text: json('mcpServers', throughMcpRemote),
    redirect: oauthCallback,
  },
  codex: {
    file: '~/.codex/config.toml',
    text: toml,
    redirect: (signIn: SignIn) => `${codexCallback(signIn)}, to which Codex may add an id`,
  },
  cursor: {
    file: '~/.cursor/mcp.json',
    text: json('mcpServers', forCursor),
    redirect: () => 'http://localhost:8787/callback',
  },
  gemini: {
    file: '~/.gemini/settings.json',
    text: json('mcpServers', forGemini, withoutUnderscores),
    redirect: oauthCallback,
  },
  vscode: {
    file: '.vscode/mcp.json',
    text: json('servers', forVsCode),
    redirect: () => 'http://127.0.0.1:33418/ and https://vscode.dev/redirect',
  },
  windsurf: {
    file: '~/.codeium/windsurf/mcp_config.json',
    text: json('mcpServers', forWindsurf),
    redirect: oauthCallback,
  },
} satisfies Record<string, ClientFormat>

/** Clients build tool names from this, and models take no dots there. */
export const entryName = (serverId: string): string => serverId.replaceAll('.', '-')

/** A gateway's own Toolset has that gateway's key, and is most people's only entry. */
export const toolsetEntryName = (key: string, { gateway }: { gateway?: string }): string =>
  key === gateway ? 'toolplane' : entryName(defaultServerId(splitKey(key)))
