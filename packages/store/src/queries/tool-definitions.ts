import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { toolDefinitions } from '../schema/tool-definitions.ts'

const listed = (digests: string[]) => sql`jsonb_array_elements_text(${JSON.stringify(digests)}::text::jsonb)`

/** Each definition's JSON, by its digest. */
export async function readDefinitions(db: Queries, digests: string[]): Promise<Map<string, string>> {
  const rows = await rowsOf<{ digest: string; json: string }>(
    db,
    sql`select digest, json from ${toolDefinitions} where digest = any (array(select ${listed(digests)}))`,
  )
  return new Map(rows.map(({ digest, json }) => [digest, json]))
}

/** Asked first, so that text which is stored already does not travel again. */
export async function missingDefinitions(db: Queries, digests: string[]): Promise<string[]> {
  if (digests.length === 0) return []
  const rows = await rowsOf<{ wanted: string }>(
    db,
    sql`select distinct wanted from ${listed(digests)} as wanted
        where not exists (select from ${toolDefinitions} where digest = wanted)`,
  )
  return rows.map(({ wanted }) => wanted)
}

/** In the order of the key, so that two writers cannot deadlock. */
export async function saveDefinitions(
  db: Queries,
  definitions: { digest?: string; json: string }[],
): Promise<void> {
  if (definitions.length === 0) return
  await db.execute(sql`
    insert into ${toolDefinitions}
    select * from jsonb_populate_recordset(null::${toolDefinitions}, ${JSON.stringify(definitions)}::text::jsonb)
    order by digest
    on conflict do nothing`)
}
