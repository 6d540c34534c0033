import { setTimeout as sleep } from 'node:timers/promises'
import { rowsOf } from '@toolplane/store'
import { sql } from 'drizzle-orm'
import { range } from 'es-toolkit'
import type { Run, Section } from './section.ts'
import type { Installation } from './support/installation.ts'
import { editTeam } from './support/load-history.ts'
import { settle } from './support/load-workload.ts'
import { withStalls } from './support/stalls.ts'
import { median, timed, until } from './support/timing.ts'
import { manifest } from './support/workload.ts'

const blockRounds = 5
const namespace = 'shared'
const routes = range(100).map((index) => `route-${index}`)
const grant = (name: string, route: string | undefined, subject: string) =>
  manifest('ToolGrant', namespace, name, { route, subjects: [subject] })
const staff = (size: number) =>
  manifest('Team', undefined, 'staff', { members: range(size).map((n) => `user:person-${n}@example.com`) })

async function reportStalls(running: Installation, run: Run, work: string, act: () => Promise<unknown>) {
  const { ms, note } = await withStalls(running, act)
  run.report({ work, unit: 'ms', value: ms, note })
}

async function historyBytes({ database }: Installation): Promise<number> {
  const [row] = await rowsOf<{ bytes: number }>(
    database.db,
    sql`select sum(pg_total_relation_size(oid))::float8 as bytes from pg_class
        where relname in ('revisions', 'changes', 'mentions', 'team_moves')`,
  )
  return row?.bytes ?? Number.NaN
}

async function largeTeam(running: Installation, run: Run): Promise<void> {
  const { client } = running
  await reportStalls(running, run, 'Adding 9,000 members on 100 routes', () => client.apply([staff(10_000)]))
  await settle(running)
  const edits = 1000 * run.scale
  const bytesBefore = await historyBytes(running)
  await editTeam(running, edits)
  const value = ((await historyBytes(running)) - bytesBefore) / edits
  run.report({ work: `History of each of ${edits} one-member edits, with indexes`, unit: 'bytes', value })
  await settle(running)

  const from = new Date(0).toISOString()
  const { next: cursor, revision } = await client.accessReport({ from, limit: 1000 })
  const questions = {
    'Report on all of history, one row': () => client.accessReport({ from, limit: 1 }),
    'Report on all of history, a page': () => client.accessReport({ from }),
    'Report on all of history, a later page': () =>
      client.accessReport({ from, cursor: cursor ?? undefined }),
    'History of the team, a page': () => client.history({ kind: 'Team', name: 'staff' }),
    'Who-can, as of a revision': () => client.whoCan({ route: `${namespace}/route-0`, asOf: revision - 1 }),
  }
  for (const [work, ask] of Object.entries(questions)) await reportStalls(running, run, work, ask)
}

async function amongWrites({ client }: Installation, work: Promise<unknown>): Promise<void> {
  const ended = work.then(() => true)
  for (let n = 0; !(await Promise.race([ended, sleep(50)])); n++)
    await client.apply([grant('passing', routes[0], `user:passer-${n}`)])
}

async function largeApply(running: Installation, run: Run): Promise<void> {
  const { client, enforce } = running
  const grants = range(20_000 * run.scale).map((n) => grant(`guest-${n}`, routes[n % 100], `user:guest-${n}`))
  const leavers = range(40).map((n) => grant(`leaver-${n}`, routes[n], `user:leaver-${n}`))
  await enforce(leavers)
  await reportStalls(running, run, `Apply of ${grants.length} grants`, () => client.apply(grants))
  const revocations: number[] = []
  for (const { metadata } of leavers) {
    revocations.push(
      await timed(() => client.delete('ToolGrant', metadata.name, { namespace, wait: 'enforced' })),
    )
    if (!(await running.services['route-service'].metric('toolplane_lag_revisions{part="tuple-syncer"')))
      break
  }
  const [first, ...later] = revocations.map(Math.round)
  run.report({
    work: 'Slowest revocation while their tuples load',
    unit: 'ms',
    value: Math.max(...revocations),
    note: `the first ${first} ms; of ${later.length} more, median ${median(later)} ms and slowest ${Math.max(...later)} ms`,
  })
  await settle(running)

  const relabel = (round: number, dryRun?: boolean) =>
    client.apply(
      grants.map((one) => ({ ...one, metadata: { ...one.metadata, labels: { round: `${round}` } } })),
      { dryRun },
    )
  await reportStalls(running, run, 'Export of them all', () => client.exportState({}))
  await reportStalls(running, run, 'Plan that changes them all, among other writes', () =>
    amongWrites(running, relabel(0, true)),
  )
  await settle(running)

  const span = await timed(() => relabel(0).then(() => settle(running)))
  const blocks: number[] = []
  // Each Block meets an apply at another moment, from its arrival to its enforcement.
  for (const round of range(1, blockRounds + 1)) {
    const block = manifest('Block', undefined, `block-${round}`, { subjects: [`user:guest-${round}`] })
    const blocking = sleep((span * (round - 0.5)) / blockRounds).then(() => timed(() => enforce([block])))
    blocks.push((await Promise.all([blocking, relabel(round)]))[0])
    await settle(running)
  }
  const note = `in the order of their moments: ${blocks.map(Math.round).join(', ')} ms`
  run.report({
    work: 'Slowest Block behind an apply that changes them all',
    unit: 'ms',
    value: Math.max(...blocks),
    note,
  })
}

/** A Team of 10,000 on 100 routes that is edited 1,000 times, and access taken away behind 20,000 grants. */
export const longHistory: Section = {
  name: 'long-history',
  async run(run) {
    const running = await run.emptyInstallation()
    const { client, enforce, upstream } = running
    try {
      const spec = { upstream: { external: { url: `${upstream.url}/tools/20` } } }
      await enforce([
        staff(1000),
        ...routes.flatMap((name) => [
          manifest('ToolRoute', namespace, name, spec),
          grant(name, name, 'team:staff'),
        ]),
      ])
      const catalogued = async () =>
        (await client.list('ToolRoute')).items.every(({ status }) => status.tools)
      await until('every route is catalogued', catalogued, 600, 200)
      await largeTeam(running, run)
      await largeApply(running, run)
    } finally {
      await running.stop()
    }
  },
}
