import { checkDocuments } from '@toolplane/manifests'
import { changesOfWrite, kinds, World } from '@toolplane/model'
import { difference, range } from 'es-toolkit'
import fc from 'fast-check'
import { expect, test, vi } from 'vitest'
import { worldWithDefaults, write } from '../../model/test/write.ts'
import { accessChange } from '../src/access-change.ts'
import { planWarnings } from '../src/plan-warnings.ts'
import { RouteAccess } from '../src/route-access.ts'

const manifest = (kind, name, spec, namespace = 'a') => ({
  apiVersion: kinds[kind].apiVersion,
  kind,
  metadata: { name, namespace },
  spec,
})
const url = 'https://docs.example.com/mcp'
const routes = ['one', 'two']
const tools = ['get_a', 'get_b', 'put_a']
const users = ['user:a', 'user:b']
const route = (name, toolFilter?) =>
  manifest('ToolRoute', name, { upstream: { external: { url } }, toolFilter })

const one = fc.constantFrom
const some = (items) => fc.subarray(items, { minLength: 1, maxLength: 2 })
const entries = fc.option(some([...tools, 'get_*', '*_a']), { nil: undefined })
const people = [...users, 'team:t']
const edit = fc.oneof(
  {
    weight: 3,
    arbitrary: fc
      .tuple(one('g', 'h', 'i'), one(...routes), some([...people, 'agent:bot']), entries)
      .map(([name, route, subjects, tools]) => manifest('ToolGrant', name, { route, subjects, tools })),
  },
  fc.subarray(users).map((members) => manifest('Team', 't', { members })),
  some(people).map((subjects) => manifest('AgentGrant', 'u', { agent: 'bot', subjects })),
  one(...users, 'agent:bot', 'user:x').map((subject) => manifest('Block', 'b', { subjects: [subject] })),
  fc.tuple(one(...routes), entries).map(([name, deny]) => route(name, { deny })),
)

const label = ({ subject, route, tool, agent }) => [subject, route, tool, agent].filter(Boolean).join(' ')
const askers = [
  { subject: 'agent:bot' },
  ...users.flatMap((subject) => [{ subject }, { subject, agent: 'bot' }]),
]
const everything = (world) =>
  routes.flatMap((name) => {
    const access = new RouteAccess({ world, now: 0 }, `a/${name}`)
    return askers.flatMap((asker) => access.rows(asker, tools)).map(label)
  })

test('a plan on a fork finds what comparing everything finds, and leaves the world alone', () => {
  const property = fc.property(fc.array(edit, { minLength: 12, maxLength: 12 }), (edits) => {
    const world = worldWithDefaults()
    write(
      world,
      [manifest('ToolGateway', 'default', {}, 'tool-gateway'), ...routes.map((name) => route(name))].map(
        (value) => ({ value }),
      ),
    )
    for (const name of routes) {
      const spec = { upstream: url, tools: tools.map((name) => ({ name })) }
      const ref = { kind: 'ToolCatalog', namespace: 'a', name }
      world.apply(world.revision + 1, [{ ...ref, after: { ...ref, spec } }])
    }
    for (const document of edits) {
      const had = everything(world)
      const [{ object }] = checkDocuments([{ value: document }]).manifests
      const changes = changesOfWrite(world, { edits: [{ ref: object, object }], manager: 'api' }, new Date(0))
      const after = new World(world)
      const effect = after.apply(world.revision + 1, changes)
      const { gained, lost } = accessChange({ before: world, after, effect, now: 0, visible: () => true })
      expect(everything(world)).toEqual(had)
      world.apply(world.revision + 1, changes)
      const has = everything(world)
      // A call through the agent is not listed when the subject's own call changes too.
      const listed = (rows) =>
        rows.filter((row) => !(row.endsWith(' bot') && rows.includes(row.slice(0, -4)))).sort()
      expect(gained.map(label).sort()).toEqual(listed(difference(has, had)))
      expect(lost.map(label).sort()).toEqual(listed(difference(had, has)))
    }
  })
  fc.assert(property, { seed: 6, numRuns: 60 })
})

test('a Block compares no tools on routes where its subject could only ask', () => {
  const world = worldWithDefaults()
  const terms = { tools: ['put_a'], requesters: ['user:*'], approvers: ['user:b'], maxDuration: '1h' }
  const given = [
    manifest('ToolGateway', 'default', {}, 'tool-gateway'),
    ...routes.flatMap((name) => [route(name), manifest('RequestPolicy', name, { route: name, ...terms })]),
    manifest('ToolGrant', 'g', { route: 'one', subjects: ['user:a'], tools: ['get_a'] }),
  ]
  write(
    world,
    given.map((value) => ({ value })),
  )
  const after = new World(world)
  const effect = write(after, [{ value: manifest('Block', 'b', { subjects: ['user:a'] }) }])
  const visible = vi.fn(() => true)
  const trial = { before: world, after, effect, now: 0, visible }
  expect(accessChange(trial).lost).toEqual([{ subject: 'user:a', route: 'a/one', tool: 'get_a' }])
  expect(visible.mock.calls.map(([key]) => key)).toEqual(['a/one'])
  expect(planWarnings(trial).map(({ message }) => message)).toContain(
    'on a/two, user:a will no longer be able to ask for "put_a" for up to 1h',
  )
})

test('a plan that changes many teams compares each route with its own teams alone', () => {
  const world = worldWithDefaults()
  const names = range(500).map((index) => `n${index}`)
  const documents = (values) => values.map((value) => ({ value }))
  write(
    world,
    documents([
      manifest('ToolGateway', 'default', {}, 'tool-gateway'),
      ...names.flatMap((name) => [
        route(name),
        manifest('ToolGrant', name, { route: name, subjects: [`team:${name}`], tools }),
      ]),
    ]),
  )
  const after = new World(world)
  const last = names.toSorted().at(-1)
  const teams = names.map((name) => manifest('Team', name, { members: [`user:${name}`] }))
  const blocked = names.filter((name) => name !== last).map((name) => `user:${name}`)
  const effect = write(after, documents([...teams, manifest('Block', 'b', { subjects: blocked })]))
  expect(accessChange({ before: world, after, effect, now: 0, visible: () => true })).toEqual({
    gained: tools.map((tool) => ({ subject: `user:${last}`, route: `a/${last}`, tool })),
    lost: [],
  })
})

const granted = (tools?, subjects = ['user:a'], name = 'g') =>
  manifest('ToolGrant', name, { route: 'one', subjects, tools })
const whole = 'the whole route, with its prompts and resources'
const other = (glob) => `any other tool that matches "${glob}"`
const also = (who, what) => `on a/one, ${who} will also have ${what}`
const exposes = 'a/one may expose more names than before, besides its known tools'
const pins = (pinTools) => manifest('RoutePolicy', 'one', { pinTools })

function trialOf(given, change) {
  const world = worldWithDefaults()
  const documents = (values) => values.map((value) => ({ value }))
  write(world, documents([manifest('ToolGateway', 'default', {}, 'tool-gateway'), route('one')]))
  const ref = { kind: 'ToolCatalog', namespace: 'a', name: 'one' }
  const spec = { upstream: url, tools: tools.map((name) => ({ name })) }
  world.apply(world.revision + 1, [{ ...ref, after: { ...ref, spec } }])
  write(world, documents(given))
  const after = new World(world)
  return { before: world, after, effect: write(after, documents([change])), now: 0, visible: () => true }
}

test.each([
  ['every tool becomes the whole route', [granted(['*'])], granted(), [], [also('user:a', whole)]],
  [
    'names become a glob',
    [granted(['get_a', 'get_b'])],
    granted(['get_*']),
    [],
    [also('user:a', other('get_*'))],
  ],
  ['? becomes *', [granted(['get_?'])], granted(['get_*']), [], [also('user:a', other('get_*'))]],
  ['a name is not catalogued', [granted(['get_a'])], granted(['get_a', 'hidden']), ['user:a hidden'], []],
  [
    'a member joins a team that has the whole route',
    [granted(['*']), granted(undefined, ['team:t'], 'h')],
    manifest('Team', 't', { members: ['user:a'] }),
    [],
    [also('user:a', whole)],
  ],
  [
    'a user gets an agent',
    [granted(), granted(['drop_*'], ['agent:bot'], 'h')],
    manifest('AgentGrant', 'u', { agent: 'bot', subjects: ['user:a'] }),
    ['user:a drop_*'],
    [also('user:a through agent:bot', other('drop_*'))],
  ],
  ['a filter hides less', [granted(), route('one', { deny: ['hidden'] })], route('one'), [], [exposes]],
  [
    'pins are lifted',
    [granted(['drop_*']), pins(true)],
    pins(false),
    ['user:a drop_*'],
    ["on a/one, prompts and the server's instructions will pass without approval", exposes],
  ],
  ['the whole route becomes a glob', [granted()], granted(['*']), [], []],
  ['a glob narrows', [granted(['get_*'])], granted(['get_?']), [], []],
  ['pins hide what is not known', [granted(['get_a']), pins(true)], granted(['get_*', 'hidden']), [], []],
])('a plan shows what is gained beyond the known tools when %s', (_, given, change, gained, warned) => {
  const trial = trialOf(given, change)
  expect(accessChange(trial).gained.map(({ subject, tool }) => `${subject} ${tool}`)).toEqual(gained)
  const notes = planWarnings(trial).filter(({ code }) => code === 'unlisted-gain')
  expect(notes.map(({ message }) => message)).toEqual(warned)
})

const all = 'all prompts, and all resources'
const naming = (content) => manifest('ToolGrant', 'g', { route: 'one', subjects: ['user:a'], ...content })
const crew = (...members) => manifest('Team', 't', { members })
const bot = (...subjects) => manifest('AgentGrant', 'u', { agent: 'bot', subjects })
const blocked = manifest('Block', 'b', { subjects: ['user:a'] })
const lostByA = [`on a/one, user:a will lose ${all}`]

test.each([
  ['a subject is revoked', [granted(undefined, users)], granted(undefined, ['user:b']), lostByA],
  ['the whole route becomes every tool', [granted()], granted(['*']), lostByA],
  ['a member leaves', [crew(...users), granted(undefined, ['team:t'])], crew('user:b'), lostByA],
  [
    'a team is cut down, and one member has another grant',
    [crew(...users), granted(undefined, ['team:t']), granted(undefined, ['user:b'], 'h')],
    granted(['*'], ['team:t']),
    lostByA,
  ],
  [
    'some are kept',
    [granted()],
    naming({ prompts: ['*'], resources: ['docs://a'] }),
    ['on a/one, user:a will lose all resources but docs://a'],
  ],
  [
    'a Block reaches several routes',
    [granted(), route('two'), manifest('ToolGrant', 'h', { route: 'two', subjects: ['user:*'] })],
    blocked,
    [`on a/one, a/two, user:a will lose ${all}`],
  ],
  [
    'an agent is taken away',
    [granted(undefined, [...users, 'agent:bot']), bot(...users)],
    bot('user:b'),
    [`on a/one, user:a through agent:bot will lose ${all}`],
  ],
  ['another grant still gives them', [granted(), granted(undefined, ['user:*'], 'h')], granted(['*']), []],
  ['only tools were granted', [granted(['*'])], blocked, []],
])('a plan says which prompts and resources go with the whole route when %s', (_, given, change, lost) => {
  const notes = planWarnings(trialOf(given, change)).filter(({ code }) => code === 'unlisted-loss')
  expect(notes.map(({ message }) => message)).toEqual(lost)
})

test('a plan lists the named prompts and resources that are lost', () => {
  const trial = trialOf([naming({ prompts: ['p'], resources: ['docs://a'] })], granted(['*']))
  expect(accessChange(trial).lost.map(({ tool }) => tool)).toEqual(['prompt:p', 'resource:docs://a'])
})

const [p1, p2, p3] = ['p1', 'p2', 'p3'].map((name) => ({ kind: 'prompt', name, digest: name }))
const pinned = (...approved) => ({ pinTools: true, approved })
const prompting = (...prompts) => naming({ prompts })

/** Each side is a route's pins, and other manifests. Its upstream lists p1 and p2, unless `listed` is false. */
function promptPlan(...sides) {
  const before = worldWithDefaults()
  const documents = (values) => values.map((value) => ({ value }))
  write(before, documents([manifest('ToolGateway', 'default', {}, 'tool-gateway'), route('one')]))
  function enter(world, [{ pinTools = false, approved, listed = true }, ...values]) {
    const ref = { kind: 'ToolCatalog', namespace: 'a', name: 'one' }
    const spec = { upstream: listed ? url : '', tools: [], content: [p1, p2], approved }
    const edits = checkDocuments(documents([pins(pinTools), ...values])).manifests.map(({ object }) => ({
      ref: object,
      object,
    }))
    const changes = changesOfWrite(world, { edits, manager: 'api' }, new Date(0))
    const others = changes.filter(({ kind }) => kind !== ref.kind)
    return world.apply(world.revision + 1, [...others, { ...ref, after: { ...ref, spec } }])
  }
  enter(before, sides[0])
  const after = new World(before)
  const trial = { before, after, effect: enter(after, sides[1]), now: 0, visible: () => true }
  const { gained, lost } = accessChange(trial)
  const line = (sign) => (item) => `${sign}${label(item).replace(' a/one', '')}`
  const notes = planWarnings(trial).filter(({ code }) => code === 'unlisted-gain')
  return [...gained.map(line('+')), ...lost.map(line('-')), ...notes.map(({ message }) => message)]
}

const unpinned = ["on a/one, prompts and the server's instructions will pass without approval", exposes]
const connects = also('user:a', 'the right to connect')
const unasked = (name) =>
  also('user:a', `the prompts "${name}", if the server comes to list them as approved`)
const botGrant = manifest('ToolGrant', 'h', { route: 'one', subjects: ['agent:bot'], prompts: ['p*'] })

test.each([
  ['a glob is granted', [pinned(p1)], [pinned(p1), prompting('p*')], ['+user:a prompt:p1']],
  ['one that awaits approval is granted', [pinned(p1)], [pinned(p1), prompting('p2')], [connects]],
  ['one that awaits approval is revoked', [pinned(p1), prompting('p*')], [pinned(p1), prompting('p1')], []],
  ['a granted one is approved', [pinned(p1), prompting('p*')], [pinned(p1, p2)], ['+user:a prompt:p2']],
  ['one of a whole route is approved', [pinned(p1), granted()], [pinned(p1, p2)], ['+user:a prompt:p2']],
  ['one is approved that no one has', [pinned(p1), granted(['*'])], [pinned(p1, p2)], []],
  ['an approval is withdrawn', [pinned(p1, p2), prompting('p*')], [pinned(p1)], ['-user:a prompt:p2']],
  ['pinning starts on a whole route', [{}, granted()], [pinned(p1)], ['-user:a prompt:p2']],
  ['pinning starts with all approved', [{}, prompting('p*')], [pinned(p1, p2)], []],
  [
    'pinning starts',
    [{}, prompting('p*', 'unlisted')],
    [pinned(p1)],
    ['-user:a prompt:p2', '-user:a prompt:unlisted'],
  ],
  [
    'pinning ends',
    [pinned(p1), prompting('p*', 'unlisted')],
    [{}],
    ['+user:a prompt:p2', '+user:a prompt:unlisted', ...unpinned],
  ],
  ['pinning ends as one is granted', [pinned(p1)], [{}, prompting('p2')], ['+user:a prompt:p2', ...unpinned]],
  ['the whole route is granted', [pinned(p1)], [pinned(p1), granted()], [also('user:a', whole)]],
  [
    'a user gets an agent',
    [pinned(p1), granted(), botGrant],
    [pinned(p1), bot('user:a')],
    ['+user:a prompt:p1 bot'],
  ],
  [
    'a granted one has an approval, and is not listed now',
    [pinned(p1, p3), prompting('p1')],
    [pinned(p1, p3), prompting('p*')],
    [unasked('p3')],
  ],
  [
    'the first catalog will be approved unseen',
    [{ pinTools: true, listed: false }, prompting('p1')],
    [{ pinTools: true, listed: false }, prompting('p1', 'q*')],
    [unasked('q*')],
  ],
])('a plan holds prompts to their pins when %s', (_, before, after, told) => {
  expect(promptPlan(before, after)).toEqual(told)
})
