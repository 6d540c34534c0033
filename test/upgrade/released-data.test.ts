import { findProgram } from '@toolplane/dev-env/install/find-program'
import { Bus, changeStream } from '@toolplane/events'
import { range, uniq, zipObject } from 'es-toolkit'
import { decodeJwt } from 'jose'
import { expect, onTestFinished, test } from 'vitest'
import { builtCommand } from '../support/command.ts'
import { eventually } from '../support/eventually.ts'
import { startIssuer } from '../support/issuer.ts'
import { testLog } from '../support/log.ts'
import { manifest } from '../support/manifests.ts'
import { isInCheckout, releasedProgram, releases } from '../support/releases.ts'
import { createDatabase, openFgaUrl, query } from '../support/servers.ts'
import { temporaryDirectory } from '../support/temporary-directory.ts'
import { freePortPair, openWith } from './installation.ts'
import { calls, keyInUrl, startUpstreams, storeMix } from './released-mix.ts'

async function expectEnforced({ call, run }, tokens) {
  const answered = []
  for (const [caller, server, tool] of calls)
    answered.push([caller, server, tool, await call(tokens[caller], server, tool)])
  expect(answered).toEqual(calls)
  expect(JSON.parse(await run('call stdio get-env --as user:alice'))).toMatchObject({ GREETING: 'kept' })
}

const plurals = [
  'toolroutes',
  'toolservers',
  'toolgateways',
  'routepolicies',
  'gatewaypolicies',
  'toolgrants',
  'agentgrants',
  'teams',
  'blocks',
  'rolegrants',
  'clusterrolegrants',
]

/** Every object, once each route is Ready. Ports are left out, since another test may take one between the runs. */
async function objectsOf({ api }) {
  const objects = (await Promise.all(plurals.map((plural) => api(plural)))).flatMap(({ items }) => items)
  for (const { status } of objects.filter(({ kind }) => kind === 'ToolRoute'))
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }))
  return objects.map(({ kind, metadata: { namespace, name, labels }, spec }) =>
    JSON.parse(
      JSON.stringify({ kind, namespace, name, labels, spec }).replace(/(?<=127\.0\.0\.1:|"port":)\d+/g, '0'),
    ),
  )
}

/** What must be answered alike ever after. A later build may add fields. */
function questions(head: number, beforeRollback: number, until: string): string[] {
  const tools = 'namespaces/default/toolroutes/pinned/tools'
  const asOf = (when) => [
    `export?asOf=${when}`,
    `${tools}?asOf=${when}`,
    `${tools}/diff?asOf=${when}`,
    `access/who-can?route=default/docs&asOf=${when}`,
    `access/what-can?subject=user:alice&agent=helper&asOf=${when}`,
  ]
  return [
    ...[head, beforeRollback, until].flatMap(asOf),
    `history?until=${until}&limit=1000`,
    `access/report?from=2025-01-01T00:00:00Z&to=${until}&limit=1000`,
    `decisions?until=${until}&limit=1000`,
    `decisions?until=${until}&caller=user:bob&verdict=refused`,
  ]
}

async function connectNats(url: string) {
  const bus = new Bus({ NATS_URL: [url], NATS_REPLICAS: 1 }, testLog)
  onTestFinished(() => bus.close())
  await eventually(() => !bus.unready())
  return bus
}

async function expectRolesKept({ request, run }) {
  const [editor, viewer] = await Promise.all(['bob', 'audrey'].map((user) => run(`dev token ${user} --api`)))
  const statuses = (method, path) =>
    Promise.all([editor, viewer].map(async (token) => (await request(path, { method, token })).status))
  expect(await statuses('DELETE', 'namespaces/team-a/toolgrants/query?dryRun=true')).toEqual([200, 403])
  expect(await statuses('GET', 'namespaces/default/toolroutes/docs')).toEqual([403, 200])
  const seen = await (await request('history?limit=1000', { token: viewer })).text()
  expect([seen.includes('api_key='), seen.includes(keyInUrl)]).toEqual([true, false])
}

/** A further issuer's namesakes get nothing that was stored, and everyone else keeps all of it. */
async function expectSubjectsKept(installation, tokens) {
  const partner = await startIssuer()
  onTestFinished(partner.stop)
  const { spec } = await installation.api('namespaces/tool-gateway/gatewaypolicies/default')
  const issuers = [{ name: 'partner', issuer: partner.url, audiences: ['tool-gateway'] }]
  await installation.apply(manifest('GatewayPolicy', 'tool-gateway/default', { ...spec, auth: { issuers } }))
  await expectEnforced(installation, tokens)
  for (const [caller, server, tool] of calls) {
    const namesake = await partner.token('any', {
      claims: { ...decodeJwt(tokens[caller]), iss: partner.url },
    })
    expect(await installation.call(namesake, server, tool)).toBe('no_route_grant')
  }
}

/** Gives the revision of the last of them. */
async function expectWritesTakeEffect({ api, run, call }, tokens, beforeRollback: number): Promise<number> {
  await run('revoke user:erin docs')
  expect(await call(tokens['user:erin'], 'docs', 'get_doc')).toBe('no_route_grant')
  await run('unblock user:eve')
  expect(await call(tokens['user:eve'], 'docs', 'get_doc')).toBe('called get_doc')
  const { items } = await api('namespaces/default/toolroutes/pinned/tools/diff')
  await run('tools approve pinned', items[0].after.digest)
  expect(await call(tokens['user:alice'], 'pinned', 'changed')).toBe('called changed')
  await run(`rollback ${beforeRollback} --yes`)
  expect(await call(tokens['user:mallory'], 'docs', 'get_doc')).toBe('called get_doc')
  expect(await call(tokens['user:alice'], 'pinned', 'reworded')).toBe('called reworded')
  expect(await call(tokens['user:alice'], 'pinned', 'changed')).toBe('Unknown tool')
  expect(await call(tokens['user:alice'], 'team-a.query', 'get_doc')).toBe('called get_doc')
  return (await api('export')).revision
}

test.for(releases.flatMap((release) => ['PGlite', 'Postgres'].map((database) => ({ ...release, database }))))(
  'what $commit stored on $database is whole and enforced',
  { timeout: 600_000 },
  async ({ database, ...release }, { skip }) => {
    skip(!isInCheckout(release), `needs commit ${release.commit}: run git fetch --unshallow`)
    const environment =
      database === 'Postgres' ? { DATABASE_URL: await createDatabase(), OPENFGA_URL: await openFgaUrl() } : {}
    const place = { dir: await temporaryDirectory(), port: await freePortPair(), environment }
    const upstreams = await startUpstreams()

    const old = await openWith(await findProgram(releasedProgram(release)), place)
    const beforeRollback = await storeMix(old, upstreams)
    const callers = uniq(calls.map(([caller]) => caller))
    const tokens = zipObject(callers, await Promise.all(callers.map(old.tokenOf)))
    await expectEnforced(old, tokens)
    // A command ends its session after its call, so that call is not the last decision to be logged.
    await old.call(tokens['user:alice'], 'docs', 'get_mark')
    await eventually(async () => (await old.api('decisions?tool=get_mark')).items.length > 0)
    const objects = await eventually(() => objectsOf(old))
    const asked = questions((await old.api('export')).revision, beforeRollback, new Date().toISOString())
    const answers = await Promise.all(asked.map((path) => old.api(path)))
    const oldBus = await connectNats(old.ready.nats)
    await (await oldBus.manager()).consumers.add(changeStream.name, {
      durable_name: 'mine',
      ack_policy: 'none',
    })

    // On Postgres, the last decision is still in NATS when the release stops.
    const rename = (from, to) =>
      environment.DATABASE_URL && query(environment.DATABASE_URL, `alter table ${from} rename to ${to}`)
    await rename('decisions', 'away')
    expect(await old.call(tokens['user:alice'], 'docs', 'get_last')).toBe('called get_last')
    await oldBus.close()
    expect(await old.stop()).toBe(0)
    await rename('away', 'decisions')

    const next = await openWith(builtCommand, place)
    expect(next.ready.openfga.storeId).toBe(old.ready.openfga.storeId)
    await expectEnforced(next, tokens)
    for (const [index, path] of asked.entries())
      expect.soft(await next.api(path), path).toMatchObject(answers[index])
    await eventually(async () => expect(await objectsOf(next)).toEqual(objects))
    await eventually(async () =>
      expect(await next.api('decisions?tool=get_last')).toMatchObject({
        items: [{ allowed: true }],
        gaps: [],
      }),
    )
    await expectRolesKept(next)
    await expectSubjectsKept(next, tokens)
    const head = await expectWritesTakeEffect(next, tokens, beforeRollback)
    await eventually(async () => expect((await next.api('decisions?tool=get-env')).items).toHaveLength(3))
    await next.run('doctor')

    const consumer = await (await connectNats(next.ready.nats)).jetstream.consumers.get(
      changeStream.name,
      'mine',
    )
    const events = []
    for await (const message of await consumer.consume()) {
      events.push(message.json())
      if (events.at(-1).data.revision === head) break
    }
    expect(events.map(({ data }) => data.revision)).toEqual(range(1, head + 1))
    expect(JSON.stringify(events)).not.toContain(keyInUrl)
  },
)
