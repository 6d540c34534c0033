import { splitKey, World } from '@toolplane/model'
import { expect, test, vi } from 'vitest'
import { grant, manifest, route, team } from '../../../test/support/manifests.ts'
import { worldWithDefaults, write } from '../../model/test/write.ts'
import { accessChange } from '../src/access-change.ts'
import { planWarnings } from '../src/plan-warnings.ts'

const documents = (values) => values.map((value) => ({ value }))
const gateway = 'tool-gateway/default'
const policy = (spec) => manifest('GatewayPolicy', gateway, spec)
const docs = (url = 'https://docs.example.com/mcp') => route('a/docs', url)
const granted = (spec, subjects = ['user:a']) => grant('a/g', 'docs', subjects, { tools: ['get'], ...spec })
const [june, july] = ['2027-06-01T00:00:00Z', '2027-07-01T00:00:00Z']
const credential = { name: 'key', file: 'key', namespaces: ['a', 'b'], hosts: ['*.example.com'] }
const editor = (subjects, role = 'editor') => manifest('RoleGrant', 'a/r', { subjects, role })

function gainsOf(given, change, deleted = []) {
  const before = worldWithDefaults()
  write(before, documents([manifest('ToolGateway', gateway), docs(), granted()]))
  write(before, documents(given))
  const after = new World(before)
  const effect = write(after, documents(change), deleted)
  return planWarnings({ before, after, effect, now: 0, visible: () => true })
    .filter(({ code }) => code === 'unlisted-gain')
    .map(({ message }) => message)
}

test.each([
  [
    'an expiry is later',
    [granted({ expiresAt: june })],
    granted({ expiresAt: july }),
    [`on a/docs, user:a will also have "get" after ${june}, until ${july}`],
  ],
  [
    'a second grant outlasts the first',
    [granted({ expiresAt: june })],
    grant('a/h', 'docs', ['user:a'], { tools: ['get'] }),
    [`on a/docs, user:a will also have "get" after ${june}, with no end`],
  ],
  [
    "a team's grant outlasts a member's own",
    [granted({ expiresAt: june }), team('t', ['user:a'])],
    granted({}, ['team:t']),
    [`on a/docs, user:a will also have "get" after ${june}, with no end`],
  ],
  [
    "a route leaves its gateway's rate limit, and logs an argument",
    [policy({ rateLimits: [{ calls: 60, per: '1m', tools: ['send_*'], by: 'agent' }] })],
    manifest('RoutePolicy', 'a/docs', { rateLimits: [], log: { arguments: ['path'] } }),
    [
      'on a/docs, each agent will be able to pass the rate limit of 60 per 1m on "send_*"',
      'on a/docs, viewers of the decision log will see the arguments path',
    ],
  ],
  [
    'a rate limit allows the same average in larger bursts',
    [policy({ rateLimits: [{ calls: 1, per: '1s' }] })],
    policy({ rateLimits: [{ calls: 60, per: '1m' }] }),
    ['on a/docs, each caller will be able to pass the rate limit of 1 per 1s'],
  ],
  [
    'a member joins a team that has a role',
    [editor(['team:t']), team('t', ['user:a'])],
    team('t', ['user:a', 'user:b']),
    ['user:b will have the editor role in namespace a'],
  ],
  [
    'an audience is replaced',
    [],
    policy({ auth: { audiences: ['new'] } }),
    [
      'on a/docs, tokens for audience new will be accepted',
      'the API will no longer refuse its own tokens for also having audience tool-gateway',
    ],
  ],
  [
    'a credential goes to another upstream',
    [
      policy({ credentials: [credential] }),
      manifest('RoutePolicy', 'a/docs', { upstreamAuth: { mode: 'credential', credential: 'key' } }),
    ],
    docs('https://other.example.com/mcp'),
    [
      'on a/docs, callers will reach https://other.example.com/mcp, with whatever tools it has',
      'on a/docs, other.example.com will receive the credential key, and callers will act with it',
    ],
  ],
  [
    'more namespaces may ask for a header',
    [policy({ callerHeaders: [{ name: 'X-Key', namespaces: ['a'] }] })],
    policy({ callerHeaders: [{ name: 'X-Key', namespaces: ['a', 'b'] }] }),
    [`on gateway ${gateway}, routes of b will be able to ask for callers' header x-key`],
  ],
])('a plan says what is gained when %s', (_, given, change, gains) => {
  expect(gainsOf(given, [change])).toEqual(gains)
})

test('a lifted Block is a gain, since only a token tells what groups give back', () => {
  const given = [granted({}, ['group:ops']), manifest('Block', 'b', { subjects: ['user:b'] })]
  expect(gainsOf(given, [], [{ kind: 'Block', ...splitKey('b') }])).toEqual([
    'user:b will no longer be blocked',
  ])
})

test.each([
  ['an earlier expiry', [granted({ expiresAt: july })], granted({ expiresAt: june })],
  ['a new reason', [granted({ expiresAt: july })], granted({ expiresAt: july, reason: 'why' })],
  ['a lower role', [editor(['user:a'])], editor(['user:a'], 'viewer')],
  ['a new agent', [], policy({ agentClients: { app: 'bot' } })],
  ['asking for tokens', [policy({ auth: { mode: 'none' } })], policy({})],
  ['fewer namespaces', [], policy({ allowedNamespaces: ['a'] })],
  [
    'fewer trusted upstreams',
    [policy({ trustedUpstreams: ['*.example.com'] })],
    policy({ trustedUpstreams: [] }),
  ],
  [
    'a narrower credential',
    [policy({ credentials: [credential] })],
    policy({ credentials: [{ ...credential, namespaces: ['a'] }] }),
  ],
])('%s is no gain', (_, given, change) => {
  expect(gainsOf(given, [change])).toEqual([])
})

test.each([
  ['a Block', manifest('Block', 'b', { subjects: ['user:a'] }), false],
  ['a member who leaves', team('t', ['user:b']), false],
  ['a member who joins', team('t', ['user:a', 'user:b', 'user:c']), true],
])('for %s, only the routes that fit in the answer are looked at', (_, change, gains) => {
  const tools = Array.from({ length: 100 }, (_, index) => `tool_${index}`)
  const names = Array.from({ length: 50 }, (_, index) => `r${index}`)
  const before = worldWithDefaults()
  const routes = names.flatMap((name) => [
    route(`a/${name}`, 'https://docs.example.com/mcp'),
    grant(`a/${name}`, name, ['team:t'], { tools }),
  ])
  write(before, documents([manifest('ToolGateway', gateway), team('t', ['user:a', 'user:b']), ...routes]))
  const after = new World(before)
  const trial = { before, after, effect: write(after, documents([change])), now: 0, visible: () => true }
  const catalog = vi.spyOn(after, 'catalog')
  const access = accessChange(trial)
  const warnings = planWarnings(trial, access)
  expect(access.truncated).toBe(true)
  expect(warnings.some(({ code }) => code === 'unlisted-gain')).toBe(gains)
  // Ten fill it, and the next shows that there are more.
  expect(new Set(catalog.mock.calls.map(([{ key }]) => key)).size).toBe(11)
})
