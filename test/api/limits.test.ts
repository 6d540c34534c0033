import { once } from 'node:events'
import { request as httpRequest, type IncomingMessage } from 'node:http'
import { json } from 'node:stream/consumers'
import { createClient } from '@toolplane/client'
import { limits } from '@toolplane/model'
import { createRequestRates } from '@toolplane/route-service/http/request-rate'
import { chunk } from 'es-toolkit'
import { afterAll, beforeAll, expect, test, vi } from 'vitest'
import { createAuthority } from '../support/certificates.ts'
import { eventually } from '../support/eventually.ts'
import { startLoneRouteService } from '../support/lone-route-service.ts'
import { grant, manifest, route, team } from '../support/manifests.ts'

// Some of these take seconds of CPU.
vi.setConfig({ testTimeout: 300_000 })

let api: Awaited<ReturnType<typeof startLoneRouteService>>
let answerToStalled: Promise<IncomingMessage[]>
beforeAll(async () => {
  api = await startLoneRouteService({ heapMiB: 512 })
  // Begun here, so that its minute passes during the other tests.
  answerToStalled = once(await announceUpload('user:alice', 100), 'response')
  answerToStalled.catch(() => {})
})
afterAll(() => api?.stop())

/** Text is sent as YAML unless a type is given, and anything else as JSON. */
async function plan(body, type = typeof body === 'string' ? 'yaml' : 'json', as = 'user:alice') {
  const response = await api.request('/v1/apply?dryRun=true', {
    as,
    method: 'POST',
    headers: { 'content-type': `application/${type}` },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  })
  return `${response.status} ${(await response.json()).detail ?? ''}`
}

const list = (length, item) => Array.from({ length }, (_, index) => item(index))
const users = (count) => list(count, (index) => `user:u${index}`)
const granting = (spec) => grant('g', 'docs', ['user:alice'], spec)
const entriesOfLength = (total, end) =>
  list(Math.ceil(total / 1000), (n) => `${n}_`.padEnd(1000, end).slice(-Math.min(total - n * 1000, 1000)))
const { ca } = await createAuthority()
const credential = { file: 'key', namespaces: ['default'], hosts: ['docs.invalid'] }
const withStatus = (status) => ({ ...team('t', []), status })
const foreign = { apiVersion: 'v1', kind: 'Secret' }
const foreignYaml = 'apiVersion: v1\nkind: Secret\n'
const filling = (unit, bytes = limits.requestBytes - 100) => unit.repeat(Math.floor(bytes / unit.length))

/** Each makes a request that holds this much of what the limit counts. */
const requests = {
  documentsPerApply: (count) => list(count, () => foreign),
  subjectsPerApply: (count) => chunk(users(count), 10_000).map((members, n) => team(`t${n}`, members)),
  valuesPerApply: (count) => ({ ...foreign, data: Array(count - 3).fill(0) }),
  keysPerApply: (count) => ({ ...foreign, data: Array(count - 3).fill({ a: 0 }) }),
  valuesPerObject: (count) => withStatus({ data: Array(count - 8).fill(0) }),
  nestingDepth: (depth) => withStatus({ data: JSON.parse('['.repeat(depth - 2) + ']'.repeat(depth - 2)) }),
  yamlAliases: (count) => `${foreignYaml}data: [${list(count, (n) => `&a${n} x, *a${n} `)}]`,
  globsPerList: (count) => granting({ tools: list(count, (index) => `tool${index}*`) }),
  globLength: (length) => granting({ tools: ['*'.repeat(length)] }),
  globCharactersPerRoute: (count) => granting({ tools: entriesOfLength(count, '*') }),
  nameCharactersPerRoute: (count) => granting({ tools: entriesOfLength(count, 'x') }),
  credentialsPerGateway: (count) =>
    manifest('GatewayPolicy', 'g', { credentials: list(count, (n) => ({ ...credential, name: `c${n}` })) }),
  inlineCaBytes: (length) => manifest('RoutePolicy', 'docs', { tls: { ca: ca.padEnd(length, '\n') } }),
  subjectsPerGrant: (count) => granting({ subjects: users(count) }),
  subjectLength: (length) => granting({ subjects: ['user:'.padEnd(length, 'x')] }),
  membersPerTeam: (count) => team('t', users(count)),
  reasonLength: (length) => granting({ reason: 'x'.repeat(length) }),
  urlLength: (length) => route('docs', 'https://docs.invalid/'.padEnd(length, 'x')),
  corsOrigins: (count) =>
    manifest('GatewayPolicy', 'g', { corsOrigins: list(count, (n) => `https://a${n}.invalid`) }),
  audiencesPerGateway: (count) =>
    manifest('GatewayPolicy', 'g', { auth: { audiences: list(count, String) } }),
}

test.each(Object.keys(requests))('%s is allowed, and one more is refused with the figure', async (name) => {
  expect(await plan(requests[name](limits[name]))).toBe('200 ')
  const refusal = await plan(requests[name](limits[name] + 1))
  expect(refusal.replace(/(?<=\d),(?=\d{3})/g, '')).toMatch(new RegExp(`^4(13|22) .*${limits[name]}`))
})

test.each([
  ['objectBytes', (size) => ({ ...team('t', []), metadata: { name: 't', labels: { a: 'x'.repeat(size) } } })],
  ['yamlDocumentBytes', (size) => `${foreignYaml}data: "${'x'.repeat(size)}"`],
  ['yamlTokensPerDocument', (tokens) => `${foreignYaml}data: [${'{},'.repeat(tokens / 3)}]`],
  ['yamlAliasBytes', (size) => `${foreignYaml}data: [&a ${'x'.repeat(size / 8)}${', *a '.repeat(8)}]`],
])('a little under %s is allowed, and a little over is refused with the figure', async (name, make) => {
  expect(await plan(make(limits[name] - 200))).toBe('200 ')
  expect(await plan(make(limits[name] + 200))).toMatch(new RegExp(`^422 .*${limits[name]}`))
})

test.each([
  ['/v1/teams?limit=', limits.pageSize],
  ['/v1/teams/t?dryRun=true&timeout=', limits.waitSeconds],
])('%s takes up to %i', async (path, most) => {
  const method = path.includes('dryRun') ? 'DELETE' : 'GET'
  expect((await api.request(path + most, { method })).status).not.toBe(400)
  expect((await api.request(path + (most + 1), { method })).status).toBe(400)
})

test.each([
  ['json', 'empty mappings', () => `[${filling('{},')}{}]`, 'values'],
  ['json', 'open brackets', () => filling('['), 'values'],
  ['yaml', 'open brackets', () => filling('['), 'nested deeper'],
  ['yaml', 'closing brackets', () => filling(']'), 'invalid YAML'],
  ['yaml', 'stray commas', () => `[${filling(',', 400_000)}]`, 'Unexpected ,'],
  ['yaml', 'carriage returns', () => filling('\r'), 'tokens'],
  ['yaml', 'empty documents', () => filling('---\n'), 'documents'],
  ['yaml', 'one block of text', () => `a: |\n${filling(' x\n')}`, 'bytes'],
])('a %s body of %s is refused within the heap', async (type, _, make, cause) => {
  expect(await plan(make(), type)).toMatch(new RegExp(`^4(13|22) .*${cause}`))
})

test("a cluster's grant that overloads its route is withdrawn alone, and stating it again changes nothing", async () => {
  const source = { uid: 'uid', generation: 1, createdAt: '2027-01-01T00:00:00Z' }
  const grants = { full: entriesOfLength(limits.globCharactersPerRoute, '*'), over: ['?'], plain: ['a'] }
  const objects = Object.entries(grants).map(([name, tools]) => ({
    ...{ kind: 'ToolGrant', namespace: 'cluster', name, source },
    specJson: JSON.stringify(granting({ tools }).spec),
  }))
  const headers = { authorization: `Bearer ${await api.operatorToken()}`, 'content-type': 'application/json' }
  const body = JSON.stringify({ objects, deleted: [] })
  const send = async () => (await api.request('/v1/cluster', { method: 'POST', headers, body })).json()
  expect(await send()).toEqual(await send())
  const { items } = await (await api.request('/v1/namespaces/cluster/toolgrants')).json()
  const overloading = items.filter(({ status }) => JSON.stringify(status).includes('may have at most'))
  expect([items.length, overloading]).toMatchObject([3, [{ metadata: { name: 'over' } }]])
})

test('a great many faults are reported only as far as an answer shows them', async () => {
  const answer = await plan(list(100, (index) => team(`t${index}`, Array(10_000).fill(0))))
  expect(answer.split('\n')).toHaveLength(limits.problemsPerAnswer + 1)
})

test('other requests are answered while large YAML is read', async () => {
  let reading = true
  let answered = 0
  const large = plan(`${foreignYaml}data: [${'x,'.repeat(100)}]\n---\n`.repeat(4000)).finally(() => {
    reading = false
  })
  while (reading) answered += Number((await api.request('/v1/whoami').then((one) => one.json())) && reading)
  expect(await large).toBe('200 ')
  expect(answered).toBeGreaterThan(10)
})

/** Announces a body and sends none of it. */
async function announceUpload(subject, bytes) {
  const headers = {
    authorization: `Bearer ${await api.token(subject)}`,
    'content-type': 'application/json',
    'content-length': bytes,
    expect: '100-continue',
  }
  return httpRequest(`${api.url}/v1/apply`, { method: 'POST', headers }).on('error', () => {})
}

test('a body over the limit is refused before it is sent', async () => {
  const upload = await announceUpload('user:alice', limits.requestBytes + 1)
  expect((await once(upload, 'response'))[0].statusCode).toBe(413)
  upload.destroy()
  expect(await plan(JSON.stringify(foreign).padEnd(limits.requestBytes), 'json')).toBe('200 ')
})

test('large bodies in progress are bounded for each caller and for all, and small ones still pass', async () => {
  const large = JSON.stringify(foreign).padEnd(limits.smallBodyBytes + 1)
  // An upload that meets the probe's own bytes is itself refused, so it is tried again.
  const holdUntilRefused = (holder, as, figure) =>
    eventually(async () => {
      const upload = await announceUpload(holder, limits.requestBytes)
      await once(upload, 'continue')
      expect(await plan(foreign)).toBe('200 ')
      const answer = await plan(large, 'json', as)
      if (new RegExp(`^429 .*${figure}`).test(answer)) return upload
      upload.destroy()
      throw new Error(answer)
    })
  const uploads = [await holdUntilRefused('user:alice', 'user:alice', limits.bodyBytesInProgressPerCaller)]
  const chunked = {
    body: new Blob([large]).stream(),
    duplex: 'half',
    headers: { 'content-type': 'application/json' },
  }
  expect((await api.request('/v1/apply', { method: 'POST', ...chunked })).status).toBe(429)
  expect(await plan(large, 'json', 'user:carol')).toBe('200 ')
  uploads.push(await holdUntilRefused('user:bob', 'user:carol', limits.bodyBytesInProgress))

  for (const upload of uploads) upload.destroy()
  await eventually(async () => expect(await plan(large, 'json')).toBe('200 '))
})

test('strangers are told to slow down, and a caller at the same address is not', async () => {
  let response: Response
  let sent = 0
  do {
    ;[response] = await Promise.all(list(50, () => fetch(`${api.url}/v1/teams`, { method: 'HEAD' })))
    sent += 50
  } while (response.status === 401)
  expect(response.status).toBe(429)
  expect(sent).toBeGreaterThan(limits.anonymousRequestsPerMinute)
  expect(Number(response.headers.get('retry-after'))).toBeGreaterThan(0)
  expect((await api.request('/v1/teams')).status).toBe(200)
})

test('a caller past its rate is refused alone, until the minute ends', async ({ onTestFinished }) => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const { countCaller } = createRequestRates()
  for (let sent = 0; sent < limits.requestsPerMinute; sent++) await countCaller('user:alice')
  await expect(countCaller('user:alice')).rejects.toMatchObject({
    problem: { status: 429 },
    retrySeconds: 60,
  })
  await countCaller('user:bob')
  vi.advanceTimersByTime(60_001)
  await countCaller('user:alice')
})

test('an overlong URL is refused with a problem document', async () => {
  const response = await api.request(`/v1/teams?cursor=${'x'.repeat(20_000)}`)
  expect(response.headers.get('content-type')).toBe('application/problem+json')
  expect(await response.json()).toMatchObject({ status: 431 })
})

test('a request whose body never comes is ended', async () => {
  const [response] = await answerToStalled
  expect(await json(response)).toMatchObject({
    status: 408,
    detail: expect.stringContaining(`${limits.requestSeconds} s`),
  })
})

test('what is stored does not count, so an export past the limits applies again', async () => {
  const as = async (subject) => createClient({ url: api.url, token: await api.token(subject) })
  const [admin, tenant] = [await as('user:alice'), await as('user:tenant')]
  const subjects = users(limits.subjectsPerGrant)
  const grants = (namespace) =>
    list(limits.subjectsPerApply / subjects.length + 1, (n) => grant(`${namespace}/g${n}`, `r${n}`, subjects))
  const editor = (namespace) =>
    manifest('RoleGrant', `${namespace}/editor`, { role: 'editor', subjects: ['user:tenant'] })
  const before = await admin.apply([editor('full'), editor('empty')])
  await expect(tenant.apply(grants('full'))).rejects.toThrow(`at most ${limits.subjectsPerApply} subjects`)
  expect((await admin.apply(grants('full'))).revision).toBe(before.revision + 1)
  const { items } = await tenant.exportState({})
  expect((await tenant.apply(items)).changes).toEqual([])
  await expect(tenant.apply([...items, ...grants('empty')])).rejects.toThrow('subjects')

  // An object's name earns room for as many values as it has, and not for as many as would fit in its bytes.
  const filler = (spare) => ({ ...foreign, data: Array(limits.valuesPerApply - spare).fill(0) })
  const dense = items.map((item) => ({ ...item, spec: Array(4000).fill(0) }))
  await expect(tenant.apply([filler(10_000), ...dense])).rejects.toThrow(
    `at most ${limits.valuesPerApply} values besides those stored`,
  )
  const approved = list(100, (n) => ({ name: `tool${n}`, digest: '0'.repeat(64) }))
  const pins = { ...manifest('RoutePolicy', 'empty/docs', { pinTools: true }), status: { approved } }
  await admin.apply([route('empty/docs', 'https://docs.invalid/mcp'), pins])
  const pinned = (await tenant.exportState({ namespace: 'empty' })).items
  expect(pinned.find(({ kind }) => kind === 'RoutePolicy').status.approved).toHaveLength(100)
  expect((await tenant.apply([filler(10), ...pinned])).changes).toEqual([])

  const line = JSON.stringify(foreign)
  const lines = (count, as) => plan(`${line}\r\n`.repeat(count), 'jsonl', as)
  expect(await lines(limits.documentsPerApply + 1)).toBe('200 ')
  expect(await lines(limits.documentsPerApply + 1, 'user:tenant')).toMatch(/^413 .*50000 documents/)
  expect(await lines(limits.documentsPerApply * 3)).toMatch(/^413 .*heap/)
  expect(await plan(`${line}\n\n{"a":\n`, 'jsonl')).toMatch(/^422 .*line 3.*not one JSON value/)
  expect(await plan(`[${filling('{},')}{}]`, 'jsonl')).toMatch(/^413 .*values/)
})
