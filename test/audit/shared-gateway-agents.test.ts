import { signServiceToken } from '@toolplane/service-kit'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { eventually } from '../support/eventually.ts'
import { grant, manifest, route } from '../support/manifests.ts'
import { startStack } from '../support/stack.ts'
import { startUpstream } from '../support/upstream.ts'

let stack
let url
beforeAll(async () => {
  stack = await startStack()
  url = stack.keep(await startUpstream()).url
})
afterAll(() => stack?.stop())

const apply = (...documents) => stack.client.apply(documents)
const deletion = ({ kind, metadata }) => ({ delete: { kind, ...metadata } })
const refusal = { status: 422, message: expect.stringContaining('still has a Block or grants') }

/** A gateway, an agent that it lists, and a tenant's route on it, all of one name. */
function named(name) {
  const key = `gateways/${name}`
  const policy = (spec = {}) => manifest('GatewayPolicy', key, spec)
  const agent = `agent:${name}`
  return {
    key,
    policy,
    listing: policy({ agentClients: { app: name } }),
    gateway: manifest('ToolGateway', key),
    docs: route(`${name}/docs`, url, { toolGatewayRef: { name, namespace: 'gateways' } }),
    block: manifest('Block', name, { subjects: [agent] }),
    use: manifest('AgentGrant', name, { agent: name, subjects: ['user:alice'] }),
    granted: grant(`${name}/private-name`, 'docs', [agent]),
  }
}

let generation = 0
async function fromCluster(manifests, deleted = []) {
  const source = { uid: 'uid', generation: ++generation, createdAt: '2027-01-01T00:00:00Z' }
  const token = await signServiceToken(stack.environment.TOOLPLANE_SERVICE_SECRET, 'operator', 'kubernetes')
  const response = await fetch(`${stack.endpoints.api}/v1/cluster`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({
      objects: manifests.map(({ kind, metadata, spec }) => ({
        kind,
        ...metadata,
        source,
        specJson: JSON.stringify(spec),
      })),
      deleted: deleted.map(({ kind, metadata }) => ({ kind, ...metadata })),
    }),
  })
  expect(response.status).toBe(200)
  return response.json()
}

test.each(['block', 'use', 'granted'])(
  'a policy cannot go with its gateway while routes wait (%s)',
  async (bond) => {
    const { gateway, listing, docs, ...bonds } = named(`waiting-${bond}`)
    await apply(gateway, listing, docs, bonds[bond])
    await expect(apply(deletion(gateway), deletion(listing))).rejects.toMatchObject(refusal)
    await apply(deletion(gateway))
    await expect(apply(deletion(listing))).rejects.toMatchObject(refusal)
  },
)

test('with the routes gone a client still stays, and with the gateway gone too it stays for a Block', async () => {
  const { gateway, listing, policy, docs, block, use } = named('emptied')
  await apply(gateway, listing, docs, use)
  await apply(deletion(docs))
  await expect(apply(policy())).rejects.toMatchObject(refusal)
  await apply(block)
  await expect(apply(deletion(gateway), deletion(listing))).rejects.toMatchObject(refusal)
  await apply(deletion(gateway), deletion(listing), deletion(block))
})

test('restoring a route whose agent was dropped meanwhile says so', async () => {
  const { gateway, listing, policy, docs, granted } = named('restored')
  await apply(gateway, listing, granted)
  await apply(policy())
  await eventually(async () =>
    (await stack.client.apply([docs], { dryRun: true })).warnings.some(
      ({ code }) => code === 'unrecognised-agent',
    ),
  )
  expect((await apply(docs)).warnings).toContainEqual({
    code: 'unrecognised-agent',
    message: expect.stringMatching(/^ToolGrant restored\/private-name: .* agent restored's/),
  })
})

test("a tenant's grant holds no client for a route that is missing, elsewhere or not admitted", async () => {
  const { gateway, listing, policy, docs, granted } = named('vetoed')
  const admitting = { allowedNamespaces: ['others'] }
  const elsewhere = [route('others/docs', url), grant('others/g', 'docs', ['agent:vetoed'])]
  const missing = grant('others/h', 'missing', ['agent:vetoed'])
  await apply(gateway, policy({ ...listing.spec, ...admitting }), docs, granted, missing, ...elsewhere)
  expect((await apply(policy(admitting))).changes).toHaveLength(1)
})

test("a tenant's grant does not hold another's route on its gateway", async () => {
  const { gateway, listing, docs, granted } = named('left')
  const moving = { ...docs, metadata: { namespace: 'mover', name: 'docs' } }
  await apply(gateway, listing, docs, granted, moving)
  expect((await apply(route('mover/docs', url))).changes).toHaveLength(1)
  await expect(apply(route('left/docs', url))).rejects.toMatchObject(refusal)
})

test('one who may not change the policy is told that, and not whose grants hold it', async () => {
  const { gateway, listing, policy, docs, granted } = named('guarded')
  await apply(gateway, listing, docs, granted)
  await apply(manifest('RoleGrant', 'gateways/tess', { role: 'editor', subjects: ['user:tess'] }))
  const error = await (await stack.clientAs('tess')).apply([policy()]).catch((error) => error)
  expect(error.status).toBe(403)
  expect(JSON.stringify(error.problem)).not.toContain('private-name')
})

test("in a cluster the client stays, the rest takes effect, and no status names a tenant's grant", async () => {
  const { key, gateway, listing, policy, docs, granted } = named('shared')
  const rest = { allowedNamespaces: ['shared'] }
  await fromCluster([gateway, listing, docs, granted])
  const held = [{ kind: 'GatewayPolicy', ...listing.metadata }]
  for (const [stated, deleted, spec] of [
    [[policy(rest)], [], { ...rest, ...listing.spec }],
    [[], [listing], listing.spec],
  ]) {
    expect((await fromCluster(stated, deleted)).held).toEqual(held)
    const stored = await stack.get('GatewayPolicy', key)
    expect(stored.spec).toEqual(spec)
    expect(stored.status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', reason: 'WouldFreeAgent' }),
    )
    const { status } = await stack.get('ToolRoute', 'shared/docs')
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Accepted', status: 'True' }))
    expect(JSON.stringify([stored, status])).not.toContain('private-name')
  }
  const changes = async () =>
    (await stack.client.history({ limit: 1000 })).items.filter(({ actor }) => actor !== 'system:catalog')
  await fromCluster([], [listing])
  const before = await changes()
  expect((await fromCluster([], [listing])).held).toEqual(held)
  expect(await changes()).toEqual(before)
  expect((await fromCluster([], [listing, granted])).held).toEqual([])
  await expect(stack.get('GatewayPolicy', key)).rejects.toMatchObject({ status: 404 })
})

test('a gateway whose policy is invalid is left out of an export, since it would serve on the defaults', async () => {
  const { gateway, policy } = named('invalid')
  await fromCluster([gateway, policy({ misspelt: 1 })])
  const { items, notes } = await stack.client.exportState({ namespace: 'gateways' })
  expect(items.filter(({ metadata }) => metadata.name === 'invalid')).toEqual([])
  expect(notes.map(({ message }) => message)).toContain(
    'ToolGateway gateways/invalid is left out, because its GatewayPolicy is invalid',
  )
})
