import { createClient } from '@toolplane/client'
import { Bus, changeChannel, changeStream } from '@toolplane/events'
import { routeService } from '@toolplane/route-service'
import { createLogger, signServiceToken } from '@toolplane/service-kit'
import { range } from 'es-toolkit'
import { afterAll, beforeAll, describe, expect, test } from 'vitest'
import { collect } from '../support/decisions.ts'
import { eventually } from '../support/eventually.ts'
import { testLog } from '../support/log.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { query } from '../support/servers.ts'
import { startStack } from '../support/stack.ts'
import { storeUnchecked } from '../support/store-unchecked.ts'
import { startUpstream } from '../support/upstream.ts'

const key = 'hush-hush'
const example = 'Fetches https://example.com/?token=the-reviewer-must-see-this'
const logged: string[] = []
let stack
let bus
let upstream
let keyed: string
let masked: string
let storedAt: number
let grantedAt: number

const server = (name, url) => ({ ...manifest('ToolServer', name, { image: 'x' }), status: { url } })
const policy = (auth) => manifest('GatewayPolicy', 'other/gateway', { auth: { audiences: ['a'], ...auth } })
const role = (name, subject) =>
  manifest('RoleGrant', `a/${subject}`, { role: name, subjects: [`user:${subject}`] })
const urlOf = async (name) => (await stack.get('ToolRoute', name)).spec.upstream.external.url
const serviceToken = (name, manager) =>
  signServiceToken(stack.environment.TOOLPLANE_SERVICE_SECRET, name, manager)
const inHistory = async (text) =>
  (
    await query(stack.environment.DATABASE_URL, 'select from changes where strpos(after::text, $1) > 0', [
      text,
    ])
  ).length > 0

beforeAll(async () => {
  stack = await startStack({ log: createLogger('debug', { write: (line) => logged.push(line) }) })
  upstream = stack.keep(await startUpstream({ tools: [{ name: 'get_doc', description: example }] }))
  bus = new Bus({ NATS_URL: [stack.endpoints.nats], NATS_REPLICAS: 1 }, testLog)
  keyed = `${upstream.url}?team=a&api_key=${key}`
  masked = `${upstream.url}?team=a&api_key=REDACTED`
  await storeUnchecked(stack, [route('a/docs', `${keyed}-old`)])
  storedAt = await storeUnchecked(stack, [
    route('a/docs', keyed),
    server('a/docs', keyed),
    manifest('ToolRoute', 'a/served', { upstream: { toolServerRef: { name: 'docs' } } }),
    policy({ issuer: 'https://issuer.invalid', jwksUrl: `https://issuer.invalid/keys?token=${key}` }),
  ])
  const granted = await stack.apply(
    grant('a/docs', 'docs', ['user:alice']),
    role('viewer', 'tenant'),
    role('editor', 'editor'),
    manifest('ClusterRoleGrant', 'auditor', { role: 'viewer', subjects: ['user:auditor'] }),
  )
  grantedAt = granted.revision
  await eventually(async () => !!(await stack.get('ToolRoute', 'a/docs')).status.tools)
})
afterAll(async () => {
  await bus?.close()
  await stack?.stop()
})

/** The change stream's events, once it has the newest revision. */
const streamed = () =>
  eventually(async () => {
    const { streams } = await bus.manager()
    const { first_seq, last_seq } = (await streams.info(changeStream.name)).state
    const read = async (seq) => (await streams.getMessage(changeStream.name, { seq })).json()
    const events = await Promise.all(range(first_seq, last_seq + 1).map(read))
    expect(events.at(-1).data.revision).toBe((await stack.client.revisions({ limit: 1 })).items[0].revision)
    return events
  })

async function expectCallToCarry(expected: string) {
  const mcp = await eventually(() => stack.mcp('a/docs', 'alice'))
  await mcp.callTool({ name: 'get_doc' })
  expect(new URL(upstream.received('tools/call').at(-1).url, upstream.url).href).toBe(expected)
}

describe('a stored key', () => {
  test('still reaches its upstream', () => expectCallToCarry(keyed))

  /** Every GET of the OpenAPI document that ends, now and as of the past, in each format. */
  async function everyAnswer(subject: string) {
    const { paths } = await (await fetch(`${stack.endpoints.api}/openapi.json`)).json()
    const headers = { authorization: `Bearer ${await stack.token(subject, { api: true })}` }
    const { id, time } = await eventually(async () => (await stack.client.decisions()).items.at(0) ?? false)
    const answers = []
    for (const [path, { get }] of Object.entries(paths)) {
      if (!get || get.responses[200].content?.['text/event-stream']) continue
      const [namespace, name] = path.includes('gatewaypolicies') ? ['other', 'gateway'] : ['a', 'docs']
      const known = { namespace, name, route: 'a/docs', subject: 'user:alice', number: storedAt, id }
      const url = stack.endpoints.api + path.replace(/\{(\w+)\}/g, (_, part) => known[part])
      const parameters = (get.parameters ?? []).filter((one) => one.in === 'query')
      const needed = parameters.filter((one) => one.required).map((one) => [one.name, known[one.name]])
      if (path.endsWith('unused')) needed.push(['since', time], ['route', known.route])
      if (['/v1/me/explain', '/v1/access/sources'].includes(path)) needed.push(['route', known.route])
      const optional = Object.entries({
        asOf: storedAt,
        since: path.includes('tools') && storedAt,
        format: 'csv',
      }).filter(([name, value]) => value && parameters.some((one) => one.name === name))
      for (const given of [needed, ...optional.map((one) => [...needed, one])]) {
        const asked = `${url}?${new URLSearchParams(given)}`
        const response = await fetch(asked, { headers })
        answers.push({ asked, status: response.status, text: await response.text() })
      }
    }
    return answers
  }
  const holding = (answers, text) =>
    answers.filter((one) => one.text.includes(text)).map(({ asked }) => asked)

  test.each(['auditor', 'tenant', 'editor'])('is in no answer to the %s', async (subject) => {
    const answers = await everyAnswer(subject)
    expect(answers.filter(({ status }) => ![200, 403, 404].includes(status))).toEqual([])
    expect(holding(answers, key)).toEqual([])
    const shown = holding(answers, masked).join('\n')
    for (const part of [
      'toolroutes?',
      'toolservers/docs?asOf',
      '/v1/export',
      '/revisions/',
      'history/export?format=csv',
    ])
      expect(shown).toContain(part)
  })

  test("is in no plan of a namespace's editor, and is shown to the cluster's", async () => {
    const editor = await stack.clientAs('editor')
    const plan = JSON.stringify(await editor.apply([route('a/docs', upstream.url)], { dryRun: true }))
    expect([plan.includes(masked), plan.includes(key)]).toEqual([true, false])
    expect(await urlOf('a/docs')).toBe(keyed)
  })

  test("hides nothing of a tool's definition from a reviewer", async () => {
    const headers = { authorization: `Bearer ${await stack.token('editor', { api: true })}` }
    const tools = await fetch(`${stack.endpoints.api}/v1/namespaces/a/toolroutes/docs/tools`, { headers })
    expect(await tools.text()).toContain(example)
  })

  test('may be restated, as it is or masked, while other fields change', async () => {
    const editor = await stack.clientAs('editor')
    const { items } = await (await stack.clientAs('auditor')).exportState()
    expect(JSON.stringify(items)).not.toContain(key)
    for (const manifests of [items, (await stack.client.exportState()).items, [route('a/docs', keyed)]])
      expect((await stack.client.apply(manifests)).changes).toEqual([])

    await editor.apply([route('a/docs', keyed, { toolFilter: { deny: ['a'] } })])
    const read = await editor.get('ToolRoute', 'docs', { namespace: 'a' })
    await editor.put({ ...read, spec: { ...read.spec, toolFilter: { deny: ['b'] } } }, { wait: 'enforced' })
    expect((await stack.get('ToolRoute', 'a/docs')).spec).toEqual(
      route('a/docs', keyed, { toolFilter: { deny: ['b'] } }).spec,
    )
  })

  test('comes back with a rollback, and the services that follow events get it whole', async () => {
    await stack.apply(route('a/docs', upstream.url))
    await expectCallToCarry(upstream.url)
    await stack.client.rollback({ route: 'a/docs', toRevision: grantedAt }, { wait: 'enforced' })
    await expectCallToCarry(keyed)
  })

  test('leaves the events that were published unmasked when a route service starts', async () => {
    const events = await streamed()
    await stack.services.routeService.stop()
    await (await bus.manager()).streams.purge(changeStream.name)
    for (const event of events)
      await bus.jetstream.publish(changeChannel.subject, JSON.stringify(event).replaceAll('REDACTED', key))
    await stack.services.routeService.start()
    await eventually(async () => expect((await streamed()).slice(0, events.length)).toEqual(events))
  })

  test("is in no event, even an admin's, and in no log line", async () => {
    const onNats = await streamed()
    const { dataOf } = await collect((signal) => stack.client.events({ after: 0, signal }))
    await eventually(() => dataOf('change').length >= onNats.length)
    for (const events of [onNats, dataOf('change')]) {
      expect(JSON.stringify(events)).not.toContain(key)
      expect(events[storedAt - 1].data.masked).toBe(true)
      expect(JSON.stringify(events[storedAt - 1])).toContain(masked)
      expect(events[0].data).not.toHaveProperty('masked')
    }
    stack.context.log.warn({ err: new Error(`cannot reach ${keyed} today`) }, 'a call failed')
    expect(logged.join('')).toContain(`cannot reach ${masked} today`)
    expect(logged.join('')).not.toContain(key)
  })
})

describe('a new key', () => {
  const fresh = 'https://new.invalid/mcp?access_token=never-stored'

  test.each([
    ['spec.upstream.external.url', route('a/new', fresh), 'queryParameter'],
    ['spec.upstream.external.url', route('a/docs', fresh), 'queryParameter'],
    ['status.url', server('a/new', fresh), 'queryParameter'],
    ['spec.auth.jwksUrl', policy({ issuer: 'https://issuer.invalid', jwksUrl: fresh }), 'needs none'],
    ['spec.auth.issuer', policy({ issuer: fresh }), 'needs none'],
  ])('is refused in %s, with the remedy and without its value (%#)', async (field, given, remedy) => {
    const helm = createClient({
      url: stack.endpoints.api,
      token: await serviceToken('release-applier', 'helm'),
    })
    for (const write of [
      () => stack.client.put(given),
      () => stack.client.apply([given]),
      () => stack.client.apply([given], { dryRun: true }),
      () => helm.apply([given]),
    ]) {
      const { problem } = await write().catch((error) => error)
      expect(problem).toMatchObject({
        status: 422,
        errors: [{ document: 1, field, message: expect.stringContaining(remedy) }],
      })
      expect(JSON.stringify(problem)).not.toContain('never-stored')
    }
    expect(await inHistory('never-stored')).toBe(false)
  })

  test("is not made old by another object's history, and a query without one is taken", async () => {
    await expect(stack.client.apply([route('a/copy', keyed)])).rejects.toMatchObject({ status: 422 })
    await stack.client.apply([route('a/plain', `${upstream.url}?project_key=DOCS`)])
  })

  test('gets a stranger the same answer as the stored one', async () => {
    const tenant = await stack.clientAs('tenant')
    for (const url of [keyed, `${keyed}x`])
      await expect(tenant.apply([route('a/docs', url)])).rejects.toMatchObject({ status: 403 })
  })

  test("withdraws a cluster's object, unless that has had it before", async () => {
    await storeUnchecked(stack, [route('k/old', keyed)], 'kubernetes')
    const headers = {
      authorization: `Bearer ${await serviceToken('operator', 'kubernetes')}`,
      'content-type': 'application/json',
    }
    async function sync({ kind, metadata, spec, status }, withdrawn?) {
      const source = { uid: metadata.name, generation: 1, createdAt: '2030-01-01T00:00:00Z' }
      const objects = [
        { kind, ...metadata, source, specJson: JSON.stringify(spec), url: status?.url, withdrawn },
      ]
      const body = JSON.stringify({ objects, deleted: [] })
      expect(
        (await fetch(`${stack.endpoints.api}/v1/cluster`, { method: 'POST', headers, body })).status,
      ).toBe(200)
      return (await stack.get(kind, `k/${metadata.name}`)).status.conditions[0]
    }
    for (const given of [route('k/new', fresh), server('k/new', fresh)])
      expect(await sync(given)).toMatchObject({
        reason: 'Invalid',
        message: expect.stringContaining('queryParameter'),
      })
    expect(await inHistory('never-stored')).toBe(false)

    expect(await sync(route('k/old', keyed))).toMatchObject({ reason: 'Accepted' })
    await sync(route('k/old', keyed), { reason: 'ConsentMissing', message: 'for a while' })
    expect(await sync(route('k/old', keyed))).toMatchObject({ reason: 'Accepted' })
    expect(await urlOf('k/old')).toBe(keyed)
  })

  test("is not stored from the installation's defaults", async () => {
    const TOOLPLANE_GATEWAY_DEFAULTS = JSON.stringify({ auth: { jwksUrl: fresh } })
    const { running } = await stack.addService(routeService, {
      TOOLPLANE_API_ADDRESS: '127.0.0.1:0',
      TOOLPLANE_GATEWAY_DEFAULTS,
    })
    await eventually(() => expect(running.unready()).toContain('spec.auth.jwksUrl: has a key'))
    expect(await inHistory('never-stored')).toBe(false)
  })
})

test('a masked address never takes the place of the true one', async () => {
  const annotated = (link) => ({
    ...route('a/noted', upstream.url),
    metadata: { namespace: 'a', name: 'noted', annotations: { link } },
  })
  await stack.client.apply([annotated(`see ${keyed}`)])
  expect((await stack.client.apply([annotated(`see ${masked}`)])).changes).toEqual([])
  for (const given of [
    route('a/docs', masked.replace('/mcp', '/elsewhere')),
    route('a/another', masked),
    route('a/another', `${upstream.url}?auth=REDACTED`),
    annotated(`now see ${masked}`),
  ])
    await expect(stack.client.apply([given])).rejects.toThrow('REDACTED in place of a key')
  expect(await urlOf('a/docs')).toBe(keyed)
})
