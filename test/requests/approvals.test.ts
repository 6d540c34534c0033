import { createClient } from '@toolplane/client'
import { limits, World } from '@toolplane/model'
import { routeService } from '@toolplane/route-service'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { asRequestManager } from '../../services/route-service/src/requests/changes.ts'
import { tidyingEdits } from '../../services/route-service/src/requests/tidy-requests.ts'
import { eventually } from '../support/eventually.ts'
import { manifest, route, team } from '../support/manifests.ts'
import { toolNames } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'
import { addCatalogued, consoleIdToken, justSignedIn, policy, refusal, withConsole } from './support.ts'

let stack
let upstream
let sam
const sre = team('sre', ['user:sam', 'user:sue', 'user:both', 'service_account:robot'])
const asked = { route: 'a/docs', tools: ['delete_doc'], duration: '1h', reason: 'INC-1' }
const developer = (name, claims?) => stack.clientAs(name, { groups: ['dev', 'private'], claims })
const ask = async (name, more = {}) => (await developer(name)).requests.ask({ ...asked, ...more })
const grantsOf = async (name) =>
  (await stack.client.list('ToolGrant', { limit: 1000 })).items.filter(({ spec }) =>
    spec.subjects.includes(`user:${name}`),
  )

beforeAll(async () => {
  stack = await startStack({ environment: withConsole })
  upstream = stack.keep(await startUpstream({ tools: ['get_doc', 'delete_doc', 'delete_all', 'drop'] }))
  await addCatalogued(stack, 'a/docs', upstream.url)
  await stack.apply(
    sre,
    policy('a/ask', 'docs'),
    policy('a/glass', 'docs', { tools: ['drop'], selfApprove: true, maxDuration: '1h' }),
    manifest('RoleGrant', 'a/editors', { role: 'editor', subjects: ['user:ed'] }),
    manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { 'bot-client': 'bot' } }),
  )
  sam = await stack.clientAs('sam')
})
afterAll(() => stack?.stop())

test('an approval gives what its plan showed, from then on, and history says who asked and who approved', async () => {
  const { id, state } = await ask('ann', { tools: ['delete_*'] })
  expect(state).toBe('pending')
  await expect(stack.mcp('a/docs', 'ann')).rejects.toThrow()
  const { plan } = await sam.requests.get(id)
  expect(plan).toMatchObject({ tools: ['delete_all', 'delete_doc'], others: ['delete_*'] })

  const approved = await sam.requests.approve(id, { wait: 'enforced', ifVersion: plan.version, reason: 'ok' })
  expect(approved).toMatchObject({ state: 'approved', closedBy: 'user:sam', comment: 'ok' })
  expect(Date.parse(approved.until) - Date.parse(approved.closedAt)).toBe(3_600_000)
  expect(await toolNames(await stack.mcp('a/docs', 'ann'))).toEqual(plan.tools)
  expect(await grantsOf('ann')).toMatchObject([
    { metadata: { manager: 'request' }, spec: { expiresAt: approved.until, reason: 'INC-1' } },
  ])
  const { items } = await stack.client.history({ name: id })
  expect(items.map(({ actor, reason }) => [actor, reason])).toEqual([
    ['user:sam', 'request of user:ann approved: ok'],
    ['user:ann', 'access requested: INC-1'],
  ])
  expect(JSON.stringify(items)).not.toContain('private')
})

test('who-can and the report say who approved a grant, and who could ask and approve', async () => {
  const about = { route: 'a/docs', tool: 'delete_doc' }
  const { items, notes } = await stack.client.whoCan(about)
  const via = [{ request: { reason: 'INC-1', approvedBy: 'user:sam' } }]
  expect(items).toMatchObject([{ subject: 'user:ann', via }])
  expect(notes).toEqual([
    { code: 'requestable', message: expect.stringMatching(/group:dev may ask .* user:sam, /) },
  ])
  expect((await stack.client.accessReport({})).items[0]).toMatchObject({ subject: 'user:ann', via })

  const who = ({ items }) => [...new Set(items.map(({ subject }) => subject))]
  expect(who(await stack.client.whoCan({ ...about, may: 'ask' }))).toEqual(['group:dev'])
  const from = new Date().toISOString()
  await stack.client.apply(team('sre', ['user:stand-in']))
  await stack.client.apply(sre)
  const approvers = ['user:both', 'user:sam', 'user:sue']
  expect(who(await stack.client.whoCan({ ...about, may: 'approve' }))).toEqual(approvers)
  expect(who(await stack.client.accessReport({ from, may: 'approve' }))).toEqual(
    [...approvers, 'user:stand-in'].sort(),
  )
})

test("a grant that only looks like a request's is not reported as approved", async () => {
  const [{ metadata, spec }] = await grantsOf('ann')
  const forged = manifest('ToolGrant', 'a/forged', { ...spec, subjects: ['user:forger'] })
  await stack.client.apply(
    {
      ...forged,
      metadata: { ...forged.metadata, annotations: metadata.annotations, manager: 'request' },
    },
    { takeOver: true },
  )
  const { items } = await stack.client.whatCan({ subject: 'user:forger' })
  expect(items.map(({ via }) => via[0].request)).toEqual([undefined, undefined])
  await stack.client.delete('ToolGrant', 'forged', { namespace: 'a' })
})

test("a Toolset's name for a tool is answered with the route's own", async () => {
  const tools = ['a_docs__delete_doc']
  await expect(ask('pia', { tools })).rejects.toThrow(/prefix, and ask for delete_doc$/)
  const prefixed = manifest('ToolGrant', 'a/prefixed', { route: 'docs', subjects: ['user:pia'], tools })
  expect((await stack.client.apply(prefixed, { dryRun: true })).warnings).toContainEqual({
    code: 'unmatched-entry',
    message: expect.stringMatching(/no known tool; leave out the server's prefix$/),
  })
})

test('the start of an id is refused with the reason', async () => {
  await expect(sam.requests.get('44ac7219')).rejects.toThrow("must be a request's whole id")
})

test('an export does not restore a grant that was ended, unless it is taken over', async () => {
  await sam.requests.approve((await ask('eli')).id)
  const [{ metadata }] = await grantsOf('eli')
  const { items } = await stack.client.exportState({ namespace: 'a' })
  const end = () => stack.client.delete('ToolGrant', metadata.name, { namespace: 'a' })
  await end()
  for (const dryRun of [true, false])
    expect(await stack.client.apply(items, { prune: ['a'], dryRun })).toMatchObject({
      changes: [],
      warnings: expect.arrayContaining([
        { code: 'left-alone', message: expect.stringContaining(metadata.name) },
      ]),
    })
  expect(await grantsOf('eli')).toEqual([])
  const { changes } = await stack.client.apply(items, { takeOver: true, dryRun: true })
  expect(changes).toContainEqual(expect.objectContaining({ name: metadata.name, action: 'create' }))
})

test('prune, rollback and an export leave the grant alone; an editor may delete it, but not change it', async () => {
  const { revision } = await stack.client.apply(sre)
  await sam.requests.approve((await ask('bob')).id)
  const [granted] = await grantsOf('bob')
  const { items } = await stack.client.exportState({ namespace: 'a' })
  for (const manifests of [items, items.filter(({ kind }) => kind !== 'ToolGrant')])
    expect((await stack.client.apply(manifests, { prune: ['a'] })).changes).toEqual([])
  expect((await stack.client.rollback({ toRevision: revision, namespace: 'a' })).changes).toEqual([])

  const editor = await stack.clientAs('ed')
  const longer = { ...granted, spec: { ...granted.spec, expiresAt: undefined } }
  await expect(editor.put(longer)).rejects.toMatchObject(refusal(409, /managed by request/))
  await editor.delete('ToolGrant', granted.metadata.name, { namespace: 'a' })
  expect(await grantsOf('bob')).toEqual([])
})

test.each([
  [{ tools: ['get_doc'] }, 403],
  [{ tools: ['*'] }, 403],
  [{ tools: ['delete?doc'] }, 403],
  [{ tools: ['delete_doc', 'drop'] }, 403],
  [{ duration: '4h1s' }, 403],
  [{ tools: [] }, 400],
  [{ tools: undefined }, 400],
  [{ tools: ['delete_\0'] }, 400],
  [{ tools: range(5).map((number) => `delete_${String(number).repeat(1000)}`) }, 400],
  [{ duration: '-1h' }, 400],
  [{ duration: '60' }, 400],
  [{ reason: ' ' }, 400],
  [{ requester: 'user:other' }, 400],
])('no one asks for more than a policy gives: %#', async (more, status) => {
  await expect(ask('greedy', more)).rejects.toMatchObject(refusal(status))
})

test('someone whose id is * cannot ask, since the grant would be to everyone', async () => {
  const { requests } = await developer('star', { sub: '*' })
  const idToken = await consoleIdToken(stack, 'star', { sub: '*' })
  for (const tools of [['delete_doc'], ['drop']])
    await expect(requests.ask({ ...asked, tools, idToken })).rejects.toMatchObject(
      refusal(403, /no grant can name/),
    )
})

test('no one approves their own request, and only a person who is an approver approves', async () => {
  const both = await developer('both')
  const { id } = await both.requests.ask(asked)
  await expect(both.requests.approve(id)).rejects.toMatchObject(refusal(403, /their own/))
  for (const other of [
    await stack.clientAs('service_account:robot'),
    await stack.clientAs('ed'),
    stack.client,
  ])
    await expect(other.requests.approve(id)).rejects.toMatchObject(refusal(404))
  await expect(sam.requests.cancel(id)).rejects.toMatchObject(refusal(403))
  expect(await grantsOf('both')).toEqual([])
})

test("a gateway's token, an agent client's and a delegated one can neither ask nor judge", async () => {
  const { id } = await ask('cat')
  for (const [options, status] of [
    [{ api: false }, 401],
    [{ claims: { aud: ['toolplane-api', 'tool-gateway'] } }, 401],
    [{ claims: { azp: 'bot-client' } }, 403],
    [{ claims: { azp: 'browser', act: { sub: 'helper' } } }, 403],
  ] as const) {
    const { requests } = await stack.clientAs('sam', { groups: ['dev'], ...options })
    for (const attempt of [() => requests.ask(asked), () => requests.approve(id), () => requests.deny(id)])
      await expect(attempt()).rejects.toMatchObject(refusal(status))
  }
})

test('verdicts at once, on two replicas, make one grant or none', async () => {
  const { running } = await stack.addService(routeService, { TOOLPLANE_API_ADDRESS: '127.0.0.1:0' })
  await eventually(() => !running.unready())
  const sue = createClient({ url: running.url, token: await stack.token('sue', { api: true }) })
  for (const verb of ['approve', 'approve', 'deny']) {
    const before = (await grantsOf('dan')).length
    const { id } = await ask('dan')
    const outcomes = await Promise.allSettled([sam.requests.approve(id), sue.requests[verb](id)])
    const won = outcomes.filter(({ status }) => status === 'fulfilled')
    expect(won).toHaveLength(1)
    expect((await grantsOf('dan')).length - before).toBe(won[0].value.state === 'approved' ? 1 : 0)
  }
})

test('an approval is judged by the policy, the teams and the Blocks as they are then', async () => {
  const { id } = await ask('eve')
  for (const [change, status] of [
    [policy('a/ask', 'docs', { maxDuration: '30m' }), 409],
    [policy('a/ask', 'docs', { tools: ['delete_all'] }), 409],
    [policy('a/ask', 'docs', { requesters: ['group:ops'] }), 409],
    [policy('a/ask', 'docs', { approvers: ['user:sue'] }), 404],
    [team('sre', ['user:sue']), 404],
    [manifest('Block', 'out', { subjects: ['user:eve'] }), 409],
    [manifest('Block', 'out', { subjects: ['user:sam'] }), 403],
  ] as const) {
    await stack.client.apply(change)
    await expect(sam.requests.approve(id)).rejects.toMatchObject(refusal(status))
    await stack.client.apply([
      sre,
      policy('a/ask', 'docs'),
      manifest('Block', 'out', { subjects: ['user:x'] }),
    ])
  }
  expect((await sam.requests.approve(id)).state).toBe('approved')
})

test('an approval is refused once the request is closed, or would give other tools than were read', async () => {
  const fay = await developer('fay')
  const cancelled = await fay.requests.cancel((await ask('fay')).id)
  await expect(sam.requests.approve(cancelled.id)).rejects.toMatchObject(refusal(409, /cancelled/))

  await stack.client.apply(route('a/docs', upstream.url, { toolFilter: { deny: ['delete_all'] } }))
  const { id } = await ask('fay', { tools: ['delete_*'] })
  const { plan } = await sam.requests.get(id)
  expect(plan.tools).toEqual(['delete_doc'])
  await stack.client.apply(route('a/docs', upstream.url))
  await expect(sam.requests.approve(id, { ifVersion: plan.version })).rejects.toMatchObject(refusal(412))
  expect(await grantsOf('fay')).toEqual([])
})

test('breaking the glass takes a person who has just signed in, and is marked in history and events', async () => {
  const glass = { ...asked, tools: ['drop'], reason: 'outage', idToken: await consoleIdToken(stack, 'gus') }
  const robot = await developer('service_account:robot', justSignedIn())
  await expect(robot.requests.ask(glass)).rejects.toMatchObject(refusal(403, /person/))

  const { revision } = await stack.client.apply(sre)
  const gus = await developer('gus')
  expect(await gus.requests.ask(glass, { wait: 'enforced' })).toMatchObject({
    state: 'approved',
    breakGlass: true,
  })
  expect(await toolNames(await stack.mcp('a/docs', 'gus'))).toEqual(['drop'])
  for await (const { event, data } of stack.client.events({ after: String(revision) })) {
    if (event !== 'change') continue
    expect(data.data).toMatchObject({ actor: 'user:gus', reason: 'break-glass: outage' })
    expect(data.data.changes[0]).toMatchObject({
      kind: 'AccessRequest',
      after: { spec: { breakGlass: true } },
    })
    break
  }
})

test("only the console's ID token breaks the glass, and no saved login", async () => {
  const idTokenWith = (claims) => consoleIdToken(stack, 'max', claims)
  async function breakGlass(idToken?, more = {}) {
    const { requests } = await developer('max', { azp: 'console', ...justSignedIn(), ...more })
    return requests.ask({ ...asked, tools: ['drop'], idToken })
  }

  await expect(breakGlass()).rejects.toMatchObject(refusal(403, /saved login/))
  const unsigned = (await idTokenWith({})).replace(/[^.]+$/, '')
  const others = [
    { nonce: undefined },
    { nonce: '1' },
    { aud: 'another' },
    { iss: 'https://another.example.com' },
    { sub: 'gus' },
    { auth_time: undefined },
    justSignedIn(limits.freshSignInSeconds + 5),
    justSignedIn(-3600),
  ]
  for (const idToken of [unsigned, ...(await Promise.all(others.map(idTokenWith)))])
    await expect(breakGlass(idToken)).rejects.toMatchObject(refusal(403, /sign in .*again/))
  expect(await grantsOf('max')).toEqual([])

  // The last two are how Entra and Okta name one person in the two tokens.
  for (const [id, access] of [
    [{}, { auth_time: undefined }],
    [{ sub: 'pairwise', oid: '7' }, { oid: '7' }],
    [{ sub: '7' }, { uid: '7' }],
  ]) {
    const idToken = await idTokenWith(id)
    const made = await breakGlass(idToken, access)
    expect(made).toMatchObject({ state: 'approved', breakGlass: true })
    expect(JSON.stringify(await stack.client.history({ name: made.id }))).not.toContain(idToken)
  }
})

test('no saved login breaks the glass where the console cannot sign its holder in', async () => {
  const { issuer } = stack.identity
  const partner = {
    name: 'partner',
    issuer: `${issuer}/partner`,
    jwksUrl: `${issuer}/jwks.json`,
    audiences: ['toolplane-api'],
  }
  const auth = { issuers: [{ ...partner, audiences: ['tool-gateway'] }] }
  const gatewayPolicy = (more = {}) =>
    manifest('GatewayPolicy', 'tool-gateway/default', { agentClients: { 'bot-client': 'bot' }, ...more })
  const theirs = policy('a/partner', 'docs', {
    tools: ['drop'],
    requesters: ['user@partner:nan'],
    selfApprove: true,
  })
  await stack.client.apply([gatewayPolicy({ auth }), theirs])
  for (const [settings, iss, refused] of [
    [{ TOOLPLANE_CONSOLE_CLIENT_ID: '' }, issuer, refusal(409, /TOOLPLANE_CONSOLE_CLIENT_ID/)],
    [
      { TOOLPLANE_API_ISSUERS: JSON.stringify([partner]) },
      partner.issuer,
      refusal(403, /main issuer.* with approvers/),
    ],
  ] as const) {
    const replica = await stack.addService(routeService, {
      TOOLPLANE_API_ADDRESS: '127.0.0.1:0',
      ...settings,
    })
    await eventually(() => !replica.running.unready())
    const token = await stack.token('nan', { api: true, groups: ['dev'], claims: { iss, ...justSignedIn() } })
    const { requests } = createClient({ url: replica.running.url, token })
    for (const idToken of [undefined, await consoleIdToken(stack, 'nan', { iss })])
      await expect.soft(requests.ask({ ...asked, tools: ['drop'], idToken })).rejects.toMatchObject(refused)
    await replica.stop()
  }
  await stack.client.apply(gatewayPolicy())
})

test('a verdict needs no body, whatever its content type', async () => {
  const authorization = `Bearer ${await stack.token('sam', { api: true })}`
  for (const type of [{}, { 'content-type': 'application/json' }]) {
    const url = `${stack.endpoints.api}/v1/requests/${(await ask('lee')).id}/deny`
    const response = await fetch(url, { method: 'POST', headers: { authorization, ...type } })
    expect(await response.json()).toMatchObject({ state: 'denied' })
  }
})

test('asking again gives the pending request, or on other terms replaces it', async () => {
  const { requests } = await developer('oz')
  const both = { ...asked, tools: ['delete_doc', 'delete_all'] }
  const [first, twin] = await Promise.all([requests.ask(both), requests.ask(both)])
  const reordered = await requests.ask({ ...both, tools: ['delete_all', 'delete_doc', 'delete_all'] })
  expect([twin, reordered]).toEqual([first, first])
  expect((await stack.client.history({ name: first.id })).items).toHaveLength(1)

  const replace = () => requests.ask({ ...both, duration: '2h' }, { idempotencyKey: 'longer' })
  const longer = await replace()
  expect(longer).toMatchObject({ state: 'pending', duration: '2h' })
  expect(await requests.get(first.id)).toMatchObject({
    state: 'cancelled',
    comment: `replaced by ${longer.id}`,
  })
  const urgent = await requests.ask({ ...both, duration: '2h', reason: 'INC-1, now urgent' })
  expect(await replace()).toEqual(longer)

  const fewer = await requests.ask(asked)
  expect((await requests.list({ state: 'pending' })).items).toEqual([fewer, urgent])
  await sam.requests.deny(fewer.id)
  expect((await requests.ask(asked)).id).not.toBe(fewer.id)
})

test('a person has only so many requests open, and makes only so many in a day', async () => {
  const { requests } = await developer('hal')
  const askFor = (number, reason = 'why') => requests.ask({ ...asked, tools: [`delete_${number}`], reason })
  for (const number of range(limits.openRequestsPerPerson)) await askFor(number)
  await expect(requests.ask(asked)).rejects.toMatchObject(refusal(429, /open/))
  for (const number of range(limits.requestsPerPersonAndDay - limits.openRequestsPerPerson))
    await askFor(0, `try ${number}`)
  await requests.cancel((await askFor(1)).id)
  await expect(requests.ask(asked)).rejects.toMatchObject(refusal(429, /24 hours/))
  const first = await requests.list({ limit: 15, state: 'pending' })
  expect((await requests.list({ cursor: first.next, state: 'pending' })).items).toHaveLength(4)
})

test('requests lapse, and what ended long ago is deleted with its grant', async () => {
  const [waiting, given] = [
    await ask('ida', { tools: ['delete_all'] }),
    await sam.requests.approve((await ask('ida')).id),
  ]
  const stored = new Map()
  for await (const { event, data } of stack.client.events({ after: '0' })) {
    for (const { name, after } of event === 'change' ? data.data.changes : [])
      if (name.endsWith(waiting.id) || name.endsWith(given.id)) stored.set(name, after)
    if (stored.size === 3) break
  }
  const world = World.of(1, [...stored.values()])
  function tidyAfter(hours) {
    const now = new Date(Date.now() + hours * 3_600_000)
    world.apply(world.revision + 1, asRequestManager(world, tidyingEdits(world, now), now))
    return world.objects.everything().map(({ kind, spec }) => spec.state ?? kind)
  }
  expect(tidyAfter(limits.requestLapseHours - 1)).toEqual(['pending', 'approved', 'ToolGrant'])
  expect(tidyAfter(limits.requestLapseHours)).toEqual(['lapsed', 'approved', 'ToolGrant'])
  expect(tidyAfter(limits.requestKeptDays * 24 + 2)).toEqual(['lapsed'])
  expect(tidyAfter(limits.requestKeptDays * 24 + limits.requestLapseHours)).toEqual([])
})

test('nothing that was asked for or approved counts on a later route of the same name', async () => {
  const manifests = [route('b/db', upstream.url), policy('b/ask', 'db')]
  await stack.client.apply(manifests)
  await sam.requests.approve((await ask('jo', { route: 'b/db' })).id)
  const { id } = await ask('jo', { route: 'b/db' })
  await stack.client.delete('ToolRoute', 'db', { namespace: 'b' })
  await stack.client.apply(manifests)
  expect(await grantsOf('jo')).toEqual([])
  await expect(sam.requests.approve(id)).rejects.toMatchObject(refusal(404))
})

test('where the gateway names people otherwise than the API, a request is refused with the remedy', async () => {
  const { id } = await ask('kim')
  const auth = { identityClaim: 'preferred_username' }
  await stack.client.apply(
    manifest('GatewayPolicy', 'tool-gateway/default', { auth, agentClients: { 'bot-client': 'bot' } }),
  )
  for (const attempt of [() => ask('kim'), () => sam.requests.approve(id)])
    await expect(attempt()).rejects.toMatchObject(refusal(409, /same identity claim/))
})
