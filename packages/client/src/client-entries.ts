import { defaultServerId, splitKey } from '@toolplane/model/schemaless'

export interface Entry {
  name: string
  url: string
  headers?: Record<string, string>
}

interface ClientFormat {
  file: string
  text(entry: Entry): string
}

const json =
  (section: string, server: (entry: Omit<Entry, 'name'>) => object, key = (name: string) => name) =>
  ({ name, ...rest }: Entry) =>
    JSON.stringify({ [section]: { [key(name)]: server(rest) } }, null, 2)

/** Its file can only start programs, so mcp-remote stands between. The token stays off its command line. */
const throughMcpRemote = ({ url, headers }: Omit<Entry, 'name'>) => ({
  command: 'npx',
  args: [
    ...['-y', 'mcp-remote', url],
    // Without it, it exits on any http:// URL but those of a few local names.
    ...(url.startsWith('http:') ? ['--allow-http'] : []),
    // biome-ignore lint/suspicious/noTemplateCurlyInString: mcp-remote expands it
    ...(headers ? ['--header', 'Authorization:${AUTHORIZATION}'] : []),
  ],
  env: headers && { AUTHORIZATION: headers.Authorization },
})

// A JSON string is a TOML string too.
const toml = ({ name, url, headers }: Entry): string =>
  [
    `[mcp_servers.${JSON.stringify(name)}]`,
    `url = ${JSON.stringify(url)}`,
    ...(headers ? [`http_headers = { Authorization = ${JSON.stringify(headers.Authorization)} }`] : []),
  ].join('\n')

/** Claude Code loads no server that has the name of one of its own. */
const unreserved = (name: string) =>
  ['workspace', 'computer-use', 'claude-in-chrome'].includes(name) ? `${name}-tools` : name

/** Gemini CLI's own policies take a server's name to end at its first underscore, and would then miss it. */
const withoutUnderscores = (name: string) => name.replaceAll('_', '-')

export const clientFormats = {
  'claude-code': {
    file: '.mcp.json',
    text: json('mcpServers', (server) => ({ type: 'http', ...server }), unreserved),
  },
  'claude-desktop': { file: 'claude_desktop_config.json', text: json('mcpServers', throughMcpRemote) },
  codex: { file: '~/.codex/config.toml', text: toml },
  cursor: { file: '~/.cursor/mcp.json', text: json('mcpServers', (server) => server) },
  gemini: {
    file: '~/.gemini/settings.json',
    text: json('mcpServers', ({ url, headers }) => ({ httpUrl: url, headers }), withoutUnderscores),
  },
  vscode: { file: '.vscode/mcp.json', text: json('servers', (server) => ({ type: 'http', ...server })) },
  windsurf: {
    file: '~/.codeium/windsurf/mcp_config.json',
    text: json('mcpServers', ({ url, headers }) => ({ serverUrl: url, headers })),
  },
} satisfies Record<string, ClientFormat>

/** Clients build tool names from this, and models take no dots there. */
export const entryName = (serverId: string): string => serverId.replaceAll('.', '-')

/** A gateway's own Toolset has that gateway's key, and is most people's only entry. */
export const toolsetEntryName = (key: string, { gateway }: { gateway?: string }): string =>
  key === gateway ? 'toolplane' : entryName(defaultServerId(splitKey(key)))
