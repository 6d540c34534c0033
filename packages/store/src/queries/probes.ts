import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { probes } from '../schema/probes.ts'

export type ProbeOutcome = typeof probes.$inferSelect

const among = (targets: string[]) =>
  sql`${probes.target} = any (array(select jsonb_array_elements_text(${JSON.stringify(targets)}::text::jsonb)))`

export const readProbes = (db: Queries, targets: string[]): Promise<ProbeOutcome[]> =>
  db.select().from(probes).where(among(targets))

/** Says whether any outcome is news. */
export async function saveProbes(db: Queries, outcomes: ProbeOutcome[]): Promise<boolean> {
  const rows = await rowsOf(
    db,
    sql`
    insert into probes select * from jsonb_populate_recordset(null::probes, ${JSON.stringify(outcomes)}::text::jsonb)
    on conflict (target) do update set reason = excluded.reason, message = excluded.message
      where (probes.reason, probes.message) <> (excluded.reason, excluded.message)
    returning 1`,
  )
  return rows.length > 0
}

export async function keepOnlyProbes(db: Queries, targets: string[]): Promise<void> {
  await db.execute(sql`
    delete from probes where target not in (select jsonb_array_elements_text(${JSON.stringify(targets)}::text::jsonb))`)
}
