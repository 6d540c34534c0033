import { limits } from '@toolplane/model'
import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { stringify } from 'yaml'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { toolCall } from '../support/mcp-client.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let empty
beforeAll(async () => {
  stack = await startStack()
  empty = await startStack()
})
afterAll(() => Promise.all([stack?.stop(), empty?.stop()]))

const tool = (name, description = 'Reads.') => ({ name, description })
const policy = (namespace, pinTools = true) => manifest('RoutePolicy', `${namespace}/docs`, { pinTools })
const said = ({ warnings }) => warnings.map(({ message }) => message).join('\n')
const approvalsIn = ({ changes }) =>
  changes.flatMap(({ diff }) => diff).filter(({ field }) => field === 'status.approved')
const refresh = (namespace, on = stack) => on.client.refreshTools('docs', { namespace, wait: 'enforced' })
const exported = async (namespace) => (await stack.client.exportState({ namespace })).items
const rollBack = (namespace, toRevision, options = {}) =>
  stack.client.rollback({ toRevision, namespace }, { wait: 'enforced', ...options })

/** The tools that run when they are called, once the upstream has been asked for its list. */
async function running(namespace, on = stack) {
  await refresh(namespace, on)
  const { post } = await on.session(`${namespace}/docs`, 'alice')
  const names = []
  for (const name of ['added', 'changed', 'same'])
    if ((await post(toolCall(name))).message.result) names.push(name)
  return names
}

async function approveAll(namespace) {
  const digests = (await stack.client.toolDiff('docs', { namespace })).items.map(({ after }) => after.digest)
  await stack.client.approveTools('docs', digests, { namespace, wait: 'enforced' })
}

async function policyFromCluster(namespace, spec) {
  const source = { uid: 'uid', generation: 1, createdAt: '2027-01-01T00:00:00Z' }
  const specJson = JSON.stringify(spec)
  const objects = [{ kind: 'RoutePolicy', namespace, name: 'docs', source, specJson }]
  const token = await signServiceToken(stack.environment.TOOLPLANE_SERVICE_SECRET, 'operator', 'kubernetes')
  await fetch(`${stack.endpoints.api}/v1/cluster`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ objects, deleted: [] }),
  })
}

/** A pinned route on which `added` and `changed` await approval. */
async function holding(namespace, first = [tool('same'), tool('changed')]) {
  const upstream = stack.keep(await startUpstream({ tools: first }))
  const key = `${namespace}/docs`
  const manifests = [route(key, upstream.url), grant(key, 'docs', ['user:alice']), policy(namespace)]
  const { revision: created } = await stack.apply(manifests)
  await eventually(async () => (await stack.client.tools('docs', { namespace })).catalogued)
  upstream.tools = [tool('same'), tool('changed', 'Other.'), tool('added')]
  return { created, held: (await refresh(namespace)).revision, manifests }
}

test('an export approves on an empty installation what was approved, and its plan lists that', async () => {
  await holding('moved')
  const items = await exported('moved')
  expect((await stack.apply(items)).changes).toEqual([])
  const text = items.map((item) => stringify(item)).join('---\n')
  const plan = await empty.client.apply(text, { dryRun: true })
  expect(approvalsIn(plan)).toEqual([{ field: 'status.approved', added: ['changed', 'same'], removed: [] }])
  expect(said(await empty.apply(text))).toContain('approves definitions on moved/docs (changed, same)')
  expect(await running('moved', empty)).toEqual(['same'])
})

test('an export of a route with nothing approved approves nothing, also when the policy comes first', async () => {
  await holding('bare', [])
  const items = await exported('bare')
  await empty.apply(items.filter(({ kind }) => kind === 'RoutePolicy'))
  await empty.apply(items.filter(({ kind }) => kind !== 'RoutePolicy'))
  expect(await running('bare', empty)).toEqual([])
})

test('a route whose policy is invalid is left out of an export, since it would be served unpinned', async () => {
  await stack.apply(route('broken/docs', 'http://a.example/'))
  await policyFromCluster('broken', { pinTools: true, misspelt: 1 })
  const { items, notes } = await stack.client.exportState({ namespace: 'broken' })
  expect(items).toEqual([])
  expect(notes[0].message).toBe('ToolRoute broken/docs is left out, because its RoutePolicy is invalid')
})

test('an old export leaves newer approvals alone, and says so', async () => {
  await holding('old')
  const items = await exported('old')
  await approveAll('old')
  const result = await stack.apply(items)
  expect(result.changes).toEqual([])
  expect(said(result)).toContain('the approvals of old/docs stay as they are')
  expect(await running('old')).toEqual(['added', 'changed', 'same'])
})

test.each([
  ['deleted', 'held', (namespace) => stack.delete('ToolRoute', `${namespace}/docs`)],
  ['deleted', 'created', (namespace) => stack.delete('ToolRoute', `${namespace}/docs`)],
  ['unpinned', 'held', (namespace) => stack.apply(policy(namespace, false))],
  ['unpinned', 'created', (namespace) => stack.delete('RoutePolicy', `${namespace}/docs`)],
  ['approved', 'held', approveAll],
])(
  'a route that is %s and rolled back to when it was %s holds its tools again',
  async (what, when, change) => {
    const namespace = `${what}-${when}`
    const revision = (await holding(namespace))[when]
    await change(namespace)
    const changed = expect.stringMatching(/^changed version \w{12}$/)
    expect(approvalsIn(await rollBack(namespace, revision, { dryRun: true }))).toEqual([
      what === 'approved'
        ? { field: 'status.approved', added: [changed], removed: ['added', changed] }
        : { field: 'status.approved', added: ['changed', 'same'], removed: [] },
    ])
    await stack.client.rollback({ toRevision: revision, route: `${namespace}/docs` }, { wait: 'enforced' })
    expect(await running(namespace)).toEqual(['same'])
    expect((await rollBack(namespace, revision)).changes).toEqual([])
  },
)

test('approvals outlast a route whose policy stays', async () => {
  const { manifests } = await holding('again')
  await stack.apply({ delete: { kind: 'ToolRoute', namespace: 'again', name: 'docs' } }, policy('again'))
  expect(said(await stack.apply(manifests))).not.toContain('approves')
  expect(await running('again')).toEqual(['same'])
  expect(said(await empty.client.apply(manifests, { dryRun: true }))).toContain(
    'every tool in the first catalog of again/docs',
  )
})

test.each([
  ['route', () => stack.delete('ToolRoute', 'route/docs')],
  ['policy', () => stack.delete('RoutePolicy', 'policy/docs')],
  ['pruned', () => stack.client.apply(route('pruned/other', 'http://127.0.0.1:1/'), { prune: ['pruned'] })],
])('what is deleted and applied again holds its tools again (%s)', async (namespace, remove) => {
  const { manifests } = await holding(namespace)
  await remove()
  expect(said(await stack.apply(manifests))).toContain(
    `approves definitions on ${namespace}/docs (changed, same)`,
  )
  expect(await running(namespace)).toEqual(['same'])
})

test("a cluster's policy gets the approvals that were deleted, even if it is invalid at first", async () => {
  await holding('cluster')
  await stack.delete('RoutePolicy', 'cluster/docs')
  await policyFromCluster('cluster', { pinTools: true, misspelt: 1 })
  await policyFromCluster('cluster', { pinTools: true })
  await eventually(async () =>
    (await stack.get('ToolRoute', 'cluster/docs')).status.conditions.some(
      ({ type, status }) => type === 'Ready' && status === 'True',
    ),
  )
  expect(await running('cluster')).toEqual(['same'])
})

test('the last approvals come back, unless the living policy stopped pinning', async () => {
  const { manifests } = await holding('twice')
  const approvedBy = async (...writes) => {
    for (const write of writes) await write()
    return approvalsIn(await stack.client.apply(manifests, { dryRun: true }))[0].added
  }
  const remove = () => stack.delete('RoutePolicy', 'twice/docs')
  const pin = () => stack.apply(manifests)
  const unpin = () => stack.apply(manifest('RoutePolicy', 'twice/docs', {}))
  const all = ['added', 'changed', 'same']
  expect(await approvedBy(remove, () => stack.apply(policy('twice', false)))).toEqual(all)
  expect(await approvedBy(remove, pin, unpin)).toEqual(all)
  expect(await approvedBy(remove)).toEqual(all)
  const stating = () => stack.apply({ ...policy('twice'), status: { approved: [] } })
  expect(await approvedBy(stating, remove)).toEqual([])
})

test('pinning a catalogued route lists what it approves, unless the manifest states its approvals', async () => {
  await holding('loose')
  const items = await exported('loose')
  await stack.apply(policy('loose', false))
  const plan = await stack.client.apply(policy('loose'), { dryRun: true })
  expect(said(plan)).toContain('approves definitions on loose/docs (added, changed, same)')
  await stack.apply(items, manifest('RoleGrant', 'loose/look', { subjects: ['user:vera'], role: 'viewer' }))
  expect(await running('loose')).toEqual(['same'])
  await expect((await stack.clientAs('vera')).apply(items)).rejects.toMatchObject({ status: 403 })
})

test('the fullest list of approvals survives an export, and a fuller one is refused', async () => {
  const length = Math.floor(limits.toolNameBytesPerRoute / limits.toolsPerRoute)
  const stating = (size) => {
    const names = Array.from({ length: limits.toolsPerRoute }, (_, n) => `${n}`.padStart(size, '0'))
    return {
      ...policy('full'),
      status: { approved: names.map((name) => ({ name, digest: '1'.repeat(64) })) },
    }
  }
  await expect(stack.apply(stating(length + 1))).rejects.toMatchObject({ status: 422 })
  await stack.apply(stringify(stating(length)))
  expect(await exported('full')).toEqual([stating(length)])
})
