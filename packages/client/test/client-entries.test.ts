import { expect, test } from 'vitest'
import { clientFormats } from '../src/client-entries.ts'

const servers = (client, entry) =>
  JSON.parse(clientFormats[client].text({ name: 'docs', url: 'https://mcp.example.com/mcp', ...entry }))
    .mcpServers

test('mcp-remote is allowed plain HTTP for an http:// URL, and for no other', () => {
  const url = 'http://gateway.example.com:4000/mcp'
  expect(servers('claude-desktop', { url }).docs.args).toEqual(['-y', 'mcp-remote', url, '--allow-http'])
  expect(servers('claude-desktop').docs.args).toEqual(['-y', 'mcp-remote', 'https://mcp.example.com/mcp'])
})

test.each([
  ['claude-code', 'workspace', 'workspace-tools'],
  ['claude-code', 'my_docs', 'my_docs'],
  ['gemini', 'my_docs', 'my-docs'],
  ['gemini', 'workspace', 'workspace'],
])('%s gets the server %s as %s', (client, name, key) => {
  expect(Object.keys(servers(client, { name }))).toEqual([key])
})

const signIn = { clientId: 'desktop', scopes: ['openid', 'tools'], callbackPort: 9000 }
const mcpRemote = {
  args: [
    ...['-y', 'mcp-remote', 'https://mcp.example.com/mcp', '9000'],
    ...['--static-oauth-client-info', '{"client_id":"desktop"}'],
    ...['--static-oauth-client-metadata', '{"scope":"openid tools"}'],
  ],
}

test.each([
  ['claude-code', { oauth: { clientId: 'desktop', callbackPort: 9000, scopes: 'openid tools' } }],
  ['claude-desktop', mcpRemote],
  ['cursor', { auth: { CLIENT_ID: 'desktop', scopes: signIn.scopes } }],
  [
    'gemini',
    {
      oauth: {
        clientId: 'desktop',
        scopes: signIn.scopes,
        redirectUri: 'http://localhost:9000/oauth/callback',
      },
    },
  ],
  ['windsurf', mcpRemote],
])('%s is told the client and the scopes in its own words', (client, expected) => {
  expect(servers(client, { signIn }).docs).toMatchObject(expected)
  expect(servers(client, { signIn }).docs).not.toHaveProperty('signIn')
})

test("VS Code is told the client, and Codex's scopes come before the table that names it", () => {
  const entry = { name: 'docs', url: 'https://mcp.example.com/mcp', signIn }
  expect(JSON.parse(clientFormats.vscode.text(entry)).servers.docs.oauth).toEqual({ clientId: 'desktop' })
  expect(clientFormats.codex.text(entry)).toContain(
    'scopes = ["openid","tools"]\n[mcp_servers."docs".oauth]\nclient_id = "desktop"\n',
  )
})
