import { randomUUID } from 'node:crypto'
import { Bus, changeChannel, toChangeEvents } from '@toolplane/events'
import type { Stored } from '@toolplane/model'
import { createLogger } from '@toolplane/service-kit'
import { appendRevision, listObjects, type Queries, readHead, readRevisions } from '@toolplane/store'
import { sql } from 'drizzle-orm'
import { chunk, range } from 'es-toolkit'
import { bulkLoad } from './bulk-load.ts'
import type { Installation } from './installation.ts'
import { until } from './timing.ts'
import type { manifest } from './workload.ts'

type Manifest = ReturnType<typeof manifest>

const changesPerRevision = 200

/** Stores what the API would, if each revision after `base` gave the next batch the label `round`. */
async function relabel(db: Queries, batches: Manifest[][], base: number, rounds: number): Promise<void> {
  const refs = batches.flatMap((manifests, batch) =>
    manifests.map(({ kind, metadata: { namespace = '', name } }, position) => ({
      batch,
      position,
      kind,
      namespace,
      name,
    })),
  )
  const after = (round: string) => sql`body || jsonb_build_object(
    'labels', jsonb_build_object('round', (${sql.raw(round)})::text), 'revision', ${base + 1}::int + ${sql.raw(round)})`
  const period = sql.raw(String(batches.length))
  await db.execute(sql`
    with given as materialized (
      select * from jsonb_to_recordset(${JSON.stringify(refs)}::text::jsonb)
        as ref(batch integer, position integer, kind text, namespace text, name text) join objects using (kind, namespace, name)
    ), rounds as materialized (
      select round, round % ${period} as batch, ${base + 1}::int + round as number, gen_random_uuid() as id,
             now() + round * interval '1 ms' as time
      from generate_series(0, ${rounds - 1}::int) as round
    ), numbered as (
      insert into revisions (number, id, parent_id, time, actor, namespaces)
      select number, id, lag(id, 1, (select revision_id from head)) over (order by number), time, 'user:admin', namespaces
      from rounds join (select batch, array_agg(distinct namespace) as namespaces from given group by 1) as touched using (batch)
    ), recorded as (
      insert into changes (revision, position, kind, namespace, name, actor, before, after)
      select number, position, kind, namespace, name, 'user:admin',
             case when round < ${period} then body else ${after(`round - ${batches.length}`)} end, ${after('round')}
      from (select * from rounds join given using (batch) order by number, position offset 0) as ordered
    ), written as (
      update objects set body = latest.body
      from (select kind, namespace, name, ${after('round')} as body from given join rounds using (batch)
            where round >= ${rounds}::int - ${period}) as latest
      where (objects.kind, objects.namespace, objects.name) = (latest.kind, latest.namespace, latest.name)
    )
    update head set (revision, revision_id, time) = (select number, id, time from rounds order by number desc limit 1)`)
}

/** The relay goes on from the stream's last event, and would otherwise publish all of it during the measurement. */
async function announce({ database, environment }: Installation, revision: number): Promise<void> {
  const bus = new Bus({ NATS_URL: [environment.NATS_URL], NATS_REPLICAS: 1 }, createLogger('warn'))
  await until('NATS is connected', async () => !bus.unready())
  for (const event of (await readRevisions(database.db, revision - 1, 1)).flatMap(toChangeEvents))
    await bus.jetstream.publish(changeChannel.subject, JSON.stringify(event))
  await bus.close()
}

/** Adds at least so many rows of history by relabelling the manifests, and gives the new revisions. */
export async function loadHistory(
  running: Installation,
  manifests: Manifest[],
  rows: number,
): Promise<number[]> {
  const { db } = running.database
  const batches = chunk(manifests, changesPerRevision)
  let rounds = 0
  for (let made = 0; made < rows; rounds++) made += batches[rounds % batches.length]?.length ?? 0
  await running.services['route-service'].stop()
  const base = (await readHead(db)).revision
  await bulkLoad(db, '^changes_by_', () => relabel(db, batches, base, rounds))
  await announce(running, base + rounds)
  await (await running.restart('route-service')).ready()
  return range(base + 1, base + rounds + 1)
}

/** Stores what the API would for so many edits of the only Team. In turn, one member leaves and a new one joins. */
export async function editTeam(running: Installation, edits: number): Promise<void> {
  const { db } = running.database
  const followers = ['route-service', 'tuple-syncer', 'config-publisher'] as const
  await Promise.all(followers.map((name) => running.services[name].stop()))
  let [before] = (await listObjects(db, { kind: 'Team', limit: 1 })) as [Stored<'Team'>]
  let { revision: number, revisionId: parentId } = await readHead(db)
  for (const edit of range(edits)) {
    const had = before.spec?.members ?? []
    const at = (edit * 7919) % had.length
    const members = edit % 2 ? had.toSpliced(at, 0, `user:hire-${edit}@example.com`) : had.toSpliced(at, 1)
    const after = { ...before, spec: { members }, revision: ++number, generation: before.generation + 1 }
    const changes = [{ kind: after.kind, namespace: '', name: after.name, before, after }]
    const id = randomUUID()
    await appendRevision(db, { number, id, parentId, time: new Date(), actor: 'user:admin', changes })
    ;[before, parentId] = [after, id]
  }
  await announce(running, number)
  for (const name of followers) await (await running.restart(name)).ready()
}
