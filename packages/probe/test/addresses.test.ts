import { expect, test } from 'vitest'
import { startUpstream } from '../../../test/support/upstream.ts'
import { kept, probeAt } from './rig.ts'

const token = { value: 'a-long-secret', queryParameter: 'key' }

/** Other paths serve MCP, but for a page at /login and a refusal under /private. */
async function redirecting(locations: (url: URL) => Record<string, string>) {
  const upstream = await kept(
    startUpstream({
      intercept({ url }, response) {
        const { pathname } = new URL(url, upstream.url)
        const location = locations(new URL(upstream.url))[pathname]
        if (location) return response.writeHead(307, { location }).end()
        if (pathname.startsWith('/login')) return response.end('a page')
        return pathname.startsWith('/private') && response.writeHead(401).end()
      },
    }),
  )
  return (path, options?) => probeAt(new URL(path, upstream.url).href, options)
}

test.for([
  ['a slash less', '/mcp/', () => ({ '/mcp/': '/mcp?state=private' }), '/mcp'],
  ['a slash more', '/mcp', ({ origin }) => ({ '/mcp': `${origin}/mcp/` }), '/mcp/'],
  ['a slash, by the wrong scheme', '/mcp', ({ host }) => ({ '/mcp': `https://${host}/mcp/` }), '/mcp/'],
  ['a slash, and then a sign-in', '/private/', () => ({ '/private/': '/private' }), '/private'],
  ['another path, twice', '/old', () => ({ '/old': 'v1', '/v1': '/v2/mcp' }), '/v2/mcp'],
])('a redirect to %s is named', async ([, from, locations, path]) => {
  const answer = await (await redirecting(locations))(from)
  expect(answer).toMatchObject({ reason: 'UpstreamRedirects', path, names: undefined })
  expect(answer.message).toContain(`redirects to ${path},`)
})

test.for([
  ['a page', () => ({ '/mcp': '/login/secret' })],
  ['a refusal', () => ({ '/mcp': '/private/secret' })],
  ['a path with the credential', () => ({ '/mcp': `/${token.value}/mcp` })],
  ['a path that reads as prose', () => ({ '/mcp': '/secret,(run);this' })],
  ['itself', () => ({ '/mcp': '/secret', '/secret': '/mcp' })],
  ['a loop', () => ({ '/mcp': '/secret', '/secret': '/secret' })],
  ['no URL', () => ({ '/mcp': 'http://[secret' })],
])('a redirect to %s is not quoted', async ([, locations]) => {
  const answer = await (await redirecting(locations))('/mcp', { token })
  expect(answer).toMatchObject({
    reason: 'UpstreamNotMcp',
    message: expect.stringContaining('redirects (307)'),
  })
  expect(JSON.stringify(answer)).not.toContain('secret')
})

test('a redirect to another origin is not followed', async () => {
  const other = await kept(startUpstream())
  const answer = await (await redirecting(() => ({ '/old': other.url })))('/old', { token })
  expect([answer.reason, answer.path, other.requests]).toEqual(['UpstreamNotMcp', undefined, []])
})

test('a streamable server that holds a GET open in silence is told from an SSE server', async () => {
  const intercept = ({ method }, response) =>
    method === 'GET' && response.writeHead(200, { 'content-type': 'text/event-stream' }).write(':\n\n')
  const upstream = await kept(startUpstream({ intercept }))
  expect(await probeAt(upstream.url, { transport: 'sse' })).toMatchObject({
    reason: 'WrongTransport',
    message: expect.stringContaining('transport: http'),
  })
})
