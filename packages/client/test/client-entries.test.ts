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
