import { accessChange, planWarnings } from '@toolplane/audit'
import { checkManifest, ManifestError } from '@toolplane/manifests'
import {
  agentClientKeys,
  allowsAsking,
  atOnce,
  callerFromClaims,
  carriesCredential,
  changesOfWrite,
  compileGlob,
  compileRouteExposure,
  defaultClaimNames,
  describeRef,
  formatSubject,
  gatewayPolicySpec,
  identitiesOf,
  isBlocked,
  issuersOf,
  kindNames,
  listsParty,
  requestPoliciesOf,
  resolveRoute,
  roleCovers,
  rolesOf,
  specs,
  splitKey,
  storedCatalog,
  World,
} from '@toolplane/model'
import { difference, isEqual } from 'es-toolkit'
import { set, unset } from 'es-toolkit/compat'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { compileLimits } from '../../services/authz-bridge/src/traffic/rate-limiter.ts'
import { lookingAhead, lookingBack } from '../../services/route-service/src/writes/both-worlds.ts'
import { changesOfDefaults, keepAgents } from '../../services/route-service/src/writes/keep-agents.ts'
import { bridgeOf } from '../support/decide-in-process.ts'
import { manifest } from '../support/manifests.ts'
import {
  gateways,
  headers,
  hosts,
  hours,
  knownTools,
  now,
  origins,
  randomCaller,
  randomEdit,
  routes,
  writable,
} from '../support/random-writes.ts'

/** A field's path, or those of its own fields where the random writes go into it. */
function fieldsOf(schema, varied, path = '') {
  if (path && !varied.some((one) => one.startsWith(path))) return [path.slice(0, -1)]
  const inner = schema.def.innerType ?? schema
  if (inner.element) return fieldsOf(inner.element, varied, `${path}0.`)
  return Object.entries(inner.shape).flatMap(([name, field]) => fieldsOf(field, varied, `${path}${name}.`))
}

test.each(kindNames)('the random writes vary every field of a %s', (kind) => {
  const varied = Object.keys(writable[kind].fields)
  expect(varied.toSorted()).toEqual(fieldsOf(specs[kind], varied).sort())
})

const createAll = (kinds) =>
  kinds.flatMap((kind) => writable[kind].keys.map((key) => ({ kind, key, path: 'none' })))

/** The changes that edits make. None, if they are invalid or refused. */
function changesOf(world, edits) {
  const stated = new Map()
  for (const { kind, key, path, value } of edits) {
    const ref = { kind, ...splitKey(key) }
    const { spec: fresh } = writable[kind]
    const current = stated.get(describeRef(ref))?.spec ?? world.objects.find(ref)?.spec
    const spec = path && structuredClone(current ?? (typeof fresh === 'function' ? fresh(key) : fresh))
    if (value !== undefined) set(spec, path, structuredClone(value))
    else if (path) unset(spec, path)
    stated.set(describeRef(ref), { ref, key, spec })
  }
  const all = [...stated.values()]
  const defaults = all.find(({ ref }) => ref.kind === 'GatewayDefaults')
  if (defaults) {
    const { data } = gatewayPolicySpec.safeParse(defaults.spec)
    return data ? changesOfDefaults(world, data, new Date(now)).changes : []
  }
  const checked = all.flatMap(({ ref, key, spec }) => {
    const object = spec && checkManifest(manifest(ref.kind, key, spec)).object
    return spec && !object ? [] : { ref, object }
  })
  try {
    const write = { manager: 'api', edits: checked }
    return keepAgents(world, write, changesOfWrite(world, write, new Date(now)), new Date(now))
  } catch (error) {
    if (error instanceof ManifestError) return []
    throw error
  }
}

const commit = (world, changes) => world.apply(world.revision + 1, changes)

/** As the prober does: the first two tools and the first prompt of a pinned route are approved. */
function catalogue(world, key) {
  const route = world.route(key)?.served
  if (!route || world.catalog(route)) return
  const tools = knownTools.map((name) => ({
    name,
    digest: name,
    readOnly: name.startsWith('get') || undefined,
    arguments: name.endsWith('a') ? ['path', 'limit'] : ['path'],
  }))
  const content = ['p1', 'p2'].map((name) => ({ kind: 'prompt', name, digest: name }))
  const approved = route.pinTools ? [...tools.slice(0, 2), content[0]] : undefined
  const spec = { upstream: route.config.upstream.url, tools, content, approved }
  const after = storedCatalog(world, splitKey(key), spec, new Date(now))
  commit(world, [{ kind: after.kind, ...splitKey(key), after }])
}

const needs = [
  'session',
  'list',
  'other',
  ...[...knownTools, 'get_z', 'get_new', 'new_a'].map((tool) => ({ tool })),
  ...[{}, { path: '/a/b' }, { path: '/a', limit: 9 }, { path: '/c', limit: 1 }].map((given) => ({
    tool: 'get_a',
    arguments: given,
  })),
  ...['p1', 'p2'].map((name) => ({ content: 'prompts', names: [name] })),
  ...['d://a/1', 'd://b'].map((uri) => ({ content: 'resources', names: [uri] })),
]
const times = [now, hours(2), hours(4)]

const names = (text, wanted) => text.split(', ').some((name) => wanted.has(name))
const quoted = (text) => Array.from(text.matchAll(/"(.*?)"/g), ([, entry]) => entry)

/** Whether one of the plan's sentences about a route or a gateway says this. */
const says = (plan, place, words) =>
  plan.sentences.some((one) => one.startsWith('on ') && one.includes(`${place},`) && one.includes(words))

const clientKeyOf = (caller) => agentClientKeys(caller).at(-1)

/** The words for each way in which a gateway may come to read one request differently. */
function readingChanges({ before, after, key, sender, was, is, refusal }) {
  const [had, has] = [before, after].map((world) => world.route(key)?.served?.gateway.access)
  if (!had) return {}
  const { token } = sender
  const known = was.caller && had.auth.mode !== 'none'
  const pages = difference(has.corsOrigins ?? [], had.corsOrigins ?? []).join(', ')
  const [wasOf, isOf] = [had, has].map(({ auth }) =>
    issuersOf(auth).find(({ issuer }) => issuer === token?.iss),
  )
  const audience = token?.aud?.startsWith('https:')
    ? "audience is a route's"
    : token?.aud
      ? `audience ${token.aud} will`
      : `client ${token?.azp} will be accepted`
  return {
    mode: has.auth.mode === 'none' && had.auth.mode !== 'none' && 'no token will be needed',
    origin: refusal === 'origin' && `web pages of ${pages}`,
    issuer:
      isOf && had.auth.mode !== 'none' && (!wasOf || wasOf.name !== isOf.name) && `issuer ${token.iss} will`,
    audience: refusal === 'audience' && audience,
    claims: refusal === 'claims' && 'tokens whose claim preferred_username',
    keys: refusal === 'keys' && 'tokens signed with',
    identity: known && was.caller.id !== is.caller.id && 'known by the claim',
    groups: known && !isEqual(was.caller.groups, is.caller.groups) && 'groups will be read',
    client:
      known &&
      (was.agent !== is.agent || was.problem !== is.problem) &&
      `of client ${clientKeyOf(is.caller)} will`,
    context: was.problem === 'agent_context_missing' && 'will need no signed agent context',
  }
}

/** How the plan tells of one request that was refused and is now allowed, if it does. */
function howTold(plan, gain) {
  const { before, after, key, is, need, time, refusal } = gain
  const subject = formatSubject(is.caller)
  const through = is.agent === undefined ? [] : [`agent:${is.agent}`]
  const own = [...identitiesOf(after.objects, subject, is.caller.groups)]
  const who = new Set([...own, ...through, ...own.map((one) => `${one} through ${through}`)])
  const connects = need === 'session' || need === 'list'
  const covers = (entry) => connects || (need !== 'other' && compileGlob(entry)(need.tool ?? need.names[0]))
  const route = after.route(key).served
  const catalogued = after.catalog(route)?.some(({ name }) => name === need.tool)

  const isNamed = ({ tool, kind }) => {
    if (kind) return connects || (need.content === `${kind}s` && covers(tool.slice(kind.length + 1)))
    return !need.content && (catalogued ? tool === need.tool : covers(tool))
  }
  const isListed = ({ subject, route, tool, kind, agent = is.agent, client = clientKeyOf(is.caller) }) =>
    route === key &&
    who.has(subject) &&
    agent === is.agent &&
    client === clientKeyOf(is.caller) &&
    isNamed({ tool, kind })
  const item = plan.gained.find(isListed)
  if (item && refusal === 'prompt_not_approved') return 'unpinned prompt'
  if (item) return item.kind ?? (item.except ? 'looser rule' : 'listed')
  // With no catalog there is no prompt to name.
  if (refusal === 'prompt_not_approved' && !after.catalog(route) && says(plan, key, 'pass without approval'))
    return 'unpinned prompt'
  for (const [cause, words] of Object.entries(readingChanges(gain)))
    if (words && says(plan, key, words)) return cause

  for (const sentence of plan.sentences) {
    const [, on, holders = '', what] = /^on (\S+), (.*) will also have (.*)$/.exec(sentence) ?? []
    if (on === key && names(holders, who)) {
      const whole = what.startsWith('the whole route')
      const sort = /^the (prompts|resources) /.exec(what)?.[1]
      const entries = what.startsWith('all ') ? ['*'] : quoted(what)
      const fits = whole || ((connects || sort === need.content) && entries.some(covers))
      if (what.includes(' after ')) {
        if (fits && time > now) return sort || what.includes('tools') ? 'terms for longer' : 'for longer'
      } else if (fits && !catalogued) return whole ? 'whole route' : 'glob'
      if (what === 'the right to connect' && connects) return 'connect'
    }
    const [, subjects = '', gained] = /^(.*?) will (.*)$/.exec(sentence) ?? []
    const freed = [subject, ...through].filter((one) => isBlocked(before.objects, one))
    if (gained === 'no longer be blocked' && names(subjects, new Set(freed))) return 'unblocked'
    if (refusal !== 'no_tool_grant' && names(subjects, who) && through[0]) {
      if (gained.startsWith(`act through ${through} after`) && time > now) return 'agent for longer'
      if (gained.startsWith(`be able to act through ${through},`)) return 'agent with groups'
    }
    if (sentence.startsWith(`${key} may expose more`) && !catalogued && refusal.startsWith('tool_'))
      return 'exposed'
  }
  return undefined
}

/** What a route's upstream is and receives, each in the words that a plan must use. */
function deliveries({ config, gateway }) {
  const {
    upstream,
    forwardBearer,
    bearerFrom,
    forwardHeaders = [],
    credential,
    exchange,
    oauth,
    tls,
  } = config
  const unasked = headers.filter((header) => !carriesCredential(header, gateway.access.callerHeaders))
  const received = [
    ['will reach', upstream],
    ...[...unasked, ...forwardHeaders, bearerFrom].map((header) => header && [`header ${header}`]),
    forwardBearer && ['bearers', upstream.url],
    credential && [`credential ${credential.name}`, upstream.url, credential.file],
    exchange && ["in callers' names", upstream.url, exchange],
    oauth && ['accounts linked', upstream.url, oauth],
    tls?.clientCertificate && ['client certificate', upstream.url, tls.clientCertificate.file],
    tls?.ca && ['other certificates', tls.ca],
    ['will reach this route', config.serverId],
    ['through gateway', gateway.key],
  ]
  return received.filter(Boolean).map((one) => JSON.stringify(one))
}

const trialPolicies = [
  {},
  { upstreamAuth: { mode: 'forward' } },
  { upstreamAuth: { mode: 'credential', credential: 'key' } },
  { upstreamAuth: { mode: 'exchange' } },
  { upstreamAuth: { mode: 'oauth' } },
  { tls: { clientCertificate: 'cert' } },
  { forwardHeaders: ['x-docs-token'] },
]

/** The routes that an editor could have a gateway serve. */
function publishable(world, gateway) {
  const toolGatewayRef = splitKey(gateway)
  return ['a', 'b'].flatMap((namespace) =>
    hosts.flatMap((host) =>
      trialPolicies.flatMap((spec, index) => {
        const objects = {
          get: (kind) => (kind === 'RoutePolicy' ? { spec } : undefined),
          routesClaiming: () => [],
        }
        const upstream = { external: { url: `https://${host}/mcp` } }
        const route = { kind: 'ToolRoute', namespace, name: 'new', spec: { toolGatewayRef, upstream } }
        const { refusal } = resolveRoute(objects, world.gateway, route)
        // What the routing mode cannot do is no one's permission.
        return refusal && refusal.reason !== 'UnsupportedInMode' ? [] : `${namespace} ${host} ${index}`
      }),
    ),
  )
}

/** Whether calls at some steady pace fit all of a route's limits. The callers have one agent. */
function keepsPace({ traffic }, tool, [burst, everySeconds], callers) {
  const limits = compileLimits('', { namespace: '', ...traffic }).filter(({ covers }) => covers(tool))
  return limits.every(({ calls, periodMs, by }) => {
    const each = burst * Math.ceil(periodMs / 1000 / everySeconds)
    return each * (by === 'agent' ? callers : 1) <= calls
  })
}

function checkRates(plan, key, was, is, told) {
  const paces = [1, 2, 4, 5].flatMap((burst) => [1, 2, 3].map((seconds) => [burst, seconds]))
  const flows = needs.flatMap(({ tool }) =>
    paces.flatMap((pace) => [1, 2].map((callers) => [tool, pace, callers])),
  )
  if (
    isEqual(was.traffic, is.traffic) ||
    !flows.some((flow) => keepsPace(is, ...flow) && !keepsPace(was, ...flow))
  )
    return
  if (!says(plan, key, 'pass the rate limit'))
    expect.fail(`untold: ${JSON.stringify([was.traffic, is.traffic, plan])}`)
  told.add('rate')
}

async function checkRequests(plan, before, after, senders, told) {
  const [old, current] = [bridgeOf(before), bridgeOf(after)]
  for (const key of routes) {
    let used = false
    for (const [sender, time] of senders.flatMap((sender) => times.map((time) => [sender, time]))) {
      const is = await current(key, sender, needs, time)
      // With an invalid context a request can only connect, as it could have by sending none.
      if (!is.reasons.includes('allowed') || is.problem === 'agent_context_invalid') continue
      used = true
      const was = await old(key, sender, needs, time)
      for (const [position, need] of needs.entries()) {
        const refusal = was.reasons[position]
        if (is.reasons[position] !== 'allowed' || refusal === 'allowed') continue
        const how = howTold(plan, { before, after, key, sender, was, is, need, time, refusal })
        if (!how) expect.fail(`untold: ${JSON.stringify({ key, need, refusal, time, sender, plan })}`)
        told.add(how)
      }
    }
    const [was, is] = [before, after].map((world) => world.route(key)?.served)
    if (was && used) checkRates(plan, key, was, is, told)
    for (const delivery of was && used ? difference(deliveries(is), deliveries(was)) : []) {
      const [words] = JSON.parse(delivery)
      if (!says(plan, key, words)) expect.fail(`untold: ${key} ${delivery} ${plan.sentences}`)
      told.add(words.startsWith('header') ? 'header' : words)
    }
  }
}

function checkEditorsAndRoles(plan, before, after, senders, told) {
  for (const gateway of gateways.filter((key) => before.gateway(key) !== after.gateway(key))) {
    const opened = difference(publishable(after, gateway), publishable(before, gateway))
    if (opened.length === 0) continue
    if (!says(plan, gateway, 'will be able to')) expect.fail(`untold: ${gateway} ${opened} ${plan.sentences}`)
    told.add('editors')
  }
  for (const { token } of senders.filter(({ token }) => token)) {
    const caller = callerFromClaims(token, defaultClaimNames)
    const who = identitiesOf(after.objects, formatSubject(caller), caller.groups)
    const had = rolesOf(before.objects, caller)
    for (const [namespace, role] of rolesOf(after.objects, caller)) {
      if (roleCovers(had.get(namespace), role)) continue
      const gains = [
        `have the ${role} role ${namespace ? `in namespace ${namespace}` : 'across the cluster'}`,
      ]
      if (had.size === 0) gains.push('no longer be blocked')
      const tells = ([subjects, gain]) => names(subjects, who) && gains.includes(gain)
      if (!plan.sentences.map((one) => one.split(' will ')).some(tells))
        expect.fail(`untold: ${[...who]} ${gains} ${plan.sentences}`)
      told.add('role')
    }
  }
}

/** Each thing that someone could ask for or approve on a route, as the API would judge it. */
function abilities(world, key, party) {
  const route = world.route(key)?.served
  if (!route) return []
  const exposure = compileRouteExposure(world, route)
  const lists = listsParty(world.objects, party)
  const tools = needs.flatMap(({ tool }) => (tool && exposure(tool).state === 'exposed' ? tool : []))
  return requestPoliciesOf(world.objects, key).flatMap(({ spec }) => {
    const verbs = [
      lists(spec.requesters) && (spec.selfApprove ? 'take' : 'ask for'),
      lists(spec.approvers) && 'approve',
    ].filter(Boolean)
    return tools.flatMap((tool) =>
      ['30m', '1h', '4h']
        .filter((duration) => allowsAsking(spec, { tools: [tool], duration }))
        .flatMap((duration) => verbs.map((verb) => JSON.stringify([verb, tool, duration]))),
    )
  })
}

function checkRequestPolicies(plan, before, after, senders, told) {
  for (const key of routes.filter((key) => after.route(key)?.served?.gateway.access.auth.issuer)) {
    for (const { token } of senders.filter(({ token }) => token)) {
      const caller = callerFromClaims(token, defaultClaimNames)
      const party = { subject: formatSubject(caller), groups: caller.groups }
      if (isBlocked(before.objects, party.subject)) continue
      const who = identitiesOf(after.objects, party.subject, party.groups)
      for (const ability of difference(abilities(after, key, party), abilities(before, key, party))) {
        const [verb, tool, duration] = JSON.parse(ability)
        const form = new RegExp(`^on ${key}, (.*) will be able to ${verb} (.*) for up to (\\w+)`)
        const tells = ([, subjects, entries, most] = []) =>
          subjects &&
          names(subjects, who) &&
          allowsAsking({ tools: quoted(entries), maxDuration: most }, { tools: [tool], duration })
        if (!plan.sentences.some((one) => tells(form.exec(one) ?? [])))
          expect.fail(`untold: ${key} ${[...who]} ${ability} ${plan.sentences}`)
        told.add(verb)
      }
    }
  }
}

function checkAgentsStayKnown(before, after) {
  const isBound = (agent, key) =>
    isBlocked(after.objects, `agent:${agent}`) ||
    [
      ...after.objects.grantsOfAgent(agent),
      ...[...after.objects.grantsOfRoute(key)].filter(({ spec }) => spec.subjects.includes(`agent:${agent}`)),
    ].some(({ expired }) => !expired)
  for (const key of routes) {
    const [had, has] = [before, after].map((world) => world.route(key)?.served?.gateway.access)
    if (!had?.auth.issuer || had.auth.issuer !== has?.auth.issuer) continue
    const bound = Object.entries(had.agentClients).filter(([, agent]) => isBound(agent, key))
    expect(has.agentClients).toMatchObject(Object.fromEntries(bound))
  }
}

test('whatever a write lets anyone do, its plan says so, and no write frees an agent', async () => {
  const told = new Set()
  const exactly = (arbitrary, length) => fc.array(arbitrary, { minLength: length, maxLength: length })
  const step = fc.record({
    edits: fc.array(randomEdit, { minLength: 1, maxLength: 3 }),
    probed: fc.subarray(routes),
  })
  const property = fc.asyncProperty(exactly(step, 30), exactly(randomCaller, 30), async (steps, senders) => {
    const before = new World()
    commit(before, changesOf(before, createAll(['GatewayDefaults'])))
    commit(
      before,
      changesOf(before, createAll(['ToolGateway', 'ToolServer', 'ToolRoute', 'ToolGrant', 'AgentGrant'])),
    )
    for (const { edits, probed } of steps) {
      const changes = changesOf(before, edits)
      if (changes.length === 0) continue
      const after = new World(before)
      const trial = { before, after, effect: commit(after, changes), now, visible: () => true }
      const notes = planWarnings(trial).filter(({ code }) => code === 'unlisted-gain')
      const plan = { gained: accessChange(trial).gained, sentences: notes.map(({ message }) => message) }
      await checkRequests(plan, before, after, senders, told)
      checkEditorsAndRoles(plan, before, after, senders, told)
      checkRequestPolicies(plan, before, after, senders, told)
      checkAgentsStayKnown(before, after)
      commit(before, changes)
      for (const key of probed) catalogue(before, key)
    }
  })
  // Gains that take several rare edits in a row, which a seed cannot be relied on for.
  const rare = [
    { kind: 'RoutePolicy', key: routes[0], path: 'upstreamAuth', value: trialPolicies[2].upstreamAuth },
    ...trialPolicies
      .toReversed()
      .flatMap((spec) =>
        Object.entries(spec).map(([path, value]) => ({ kind: 'RoutePolicy', key: routes[0], path, value })),
      ),
    { kind: 'RoutePolicy', key: routes[0] },
    ...['aide', undefined].map((value) => ({
      kind: 'GatewayDefaults',
      key: 'installation',
      path: 'agentClients.aide-client',
      value,
    })),
    ...[
      ['arguments', { path: { under: ['/a/b'] } }],
      ['arguments', { path: { under: ['/a'] } }],
      ['prompts', ['p*']],
      ['resources', ['d://a/*']],
      ['expiresAt', new Date(hours(1)).toISOString()],
      ['expiresAt', undefined],
    ].map(([path, value]) => ({ kind: 'ToolGrant', key: 'a/people', path, value })),
    { kind: 'ToolRoute', key: routes[1], path: 'toolFilter.deny', value: ['put_a'] },
    { kind: 'ToolGrant', key: 'b/people', path: 'tools', value: ['put_a'] },
    { kind: 'ToolGrant', key: 'b/people', path: 'subjects', value: ['user:*'] },
    { kind: 'AgentGrant', key: 'use', path: 'subjects', value: ['user:*'] },
    { kind: 'ToolGrant', key: 'a/agents', path: 'subjects', value: ['agent:aide'] },
    { kind: 'AgentGrant', key: 'more', path: 'agent', value: 'aide' },
    { kind: 'GatewayDefaults', key: 'installation', path: 'agentClients.aide-client', value: 'aide' },
    { kind: 'GatewayDefaults', key: 'installation', path: 'agentClients.browser', value: 'bot' },
    { kind: 'Team', key: 't', path: 'members', value: ['user:ann'] },
    ...['b/ask', 'a/glass'].map((key) => ({ kind: 'RequestPolicy', key, path: 'maxDuration', value: '4h' })),
  ]
  // Each way in which a gateway may come to read tokens differently, at either issuer.
  const ofDefaults = (path, value?) => ({ kind: 'GatewayDefaults', key: 'installation', path, value })
  const named = ['user:ann', 'group:dev', 'user@other:ann', 'group@other:dev']
  const readings = [
    { kind: 'ToolGrant', key: 'a/people', path: 'subjects', value: named },
    ...['auth', 'auth.issuers.0'].flatMap((at) => [
      ofDefaults(`${at}.requiredClaims`, { preferred_username: ['bob'] }),
      ofDefaults(`${at}.requiredClaims`),
      ofDefaults(`${at}.clientIds`, ['bot-client', 'aide-client']),
      ofDefaults(`${at}.audiences`, ['tools', 'more-tools']),
      ofDefaults(`${at}.groupsClaim`, 'roles'),
      ofDefaults(`${at}.identityClaim`, 'preferred_username'),
    ]),
    ofDefaults('auth.issuers.0.inCluster', true),
    ofDefaults('auth.issuers.0.inCluster', false),
    ofDefaults('auth.issuers.0.name', 'another'),
    ofDefaults('auth.issuers.0.name', 'other'),
    ofDefaults('publicUrl', 'https://tools.example.com'),
    ofDefaults('agentContext', 'optional'),
    ofDefaults('corsOrigins', origins),
    { kind: 'ToolRoute', key: routes[0], path: 'toolFilter', value: { deny: ['*'] } },
    { kind: 'ToolGrant', key: 'a/people', path: 'tools', value: ['get_a'] },
    { kind: 'ToolGrant', key: 'a/people', path: 'subjects', value: ['user:*'] },
    ofDefaults('auth.mode', 'none'),
  ]
  const pins = [
    { kind: 'RoutePolicy', key: routes[0], path: 'pinTools', value: true },
    { kind: 'ToolGrant', key: 'a/people', path: 'prompts', value: ['p*'] },
    { kind: 'RoutePolicy', key: routes[0], path: 'pinTools', value: false },
  ]
  const examples = [rare, readings, pins].map((edits) => [
    edits.map((edit) => ({ edits: [edit], probed: routes })),
    fc.sample(randomCaller, { seed: 20, numRuns: 400 }),
  ])
  await fc.assert(property, { seed: 20, numRuns: 80, endOnFailure: true, examples })
  // The writes did give every sort of gain.
  expect([...told].sort().join(', ')).toBe(
    "accounts linked, agent for longer, agent with groups, approve, ask for, audience, bearers, claims, client, client certificate, connect, context, credential key, editors, exposed, for longer, glob, groups, header, identity, in callers' names, issuer, keys, listed, looser rule, mode, origin, other certificates, prompt, rate, resource, role, take, terms for longer, through gateway, unblocked, unpinned prompt, whole route, will reach, will reach this route",
  )
}, 300_000)

test('a stored write has the account of its plan, whatever follows it, and no shortcut alters that', () => {
  function accountOf(worlds, changes = worlds.effect.changes) {
    const trial = { ...worlds, effect: { ...worlds.effect, changes }, now, visible: () => true }
    const access = accessChange(trial)
    return { access, warnings: planWarnings(trial, access) }
  }
  const gainsOf = ({ access, warnings }) => [access, warnings.filter(({ code }) => code === 'unlisted-gain')]
  // It touches no one, but may gain and lose for all that its kind tells.
  const bothWays = { kind: 'ToolServer', namespace: 'c', name: 'c', before: { spec: {} } }
  const edits = fc.array(randomEdit, { minLength: 1, maxLength: 2 })
  const step = fc.record({ edits, later: fc.option(edits, { freq: 2 }), reload: fc.boolean() })
  const property = fc.property(fc.array(step, { minLength: 30, maxLength: 30 }), (steps) => {
    const world = new World()
    commit(world, changesOf(world, createAll(['GatewayDefaults'])))
    commit(
      world,
      changesOf(world, createAll(['ToolGateway', 'ToolServer', 'ToolRoute', 'ToolGrant', 'AgentGrant'])),
    )
    catalogue(world, routes[0])
    for (const { edits, later, reload } of steps) {
      const changes = changesOf(world, edits)
      const ahead = atOnce(lookingAhead(world, changes))
      const planned = accountOf(ahead)
      expect(gainsOf(accountOf(ahead, [...ahead.effect.changes, bothWays]))).toEqual(gainsOf(planned))
      const since = [commit(world, changes)]
      const { revision } = world
      if (later) since.push(commit(world, changesOf(world, later)))
      if (later && reload) since.push(world.replace(world.revision, world.objects.everything()))
      expect(accountOf(atOnce(lookingBack(world, revision, changes, since)))).toEqual(planned)
    }
  })
  fc.assert(property, { seed: 17, numRuns: 40, endOnFailure: true })
})
