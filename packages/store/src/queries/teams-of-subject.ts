import { term } from '@toolplane/model'
import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'

/** The revisions in which a subject joined a Team and left it, in turn. */
export interface Membership {
  team: string
  moves: number[]
}

/** One for each Team that has ever listed the subject. It reads no version. */
export const readMemberships = (db: Queries, subject: string) =>
  rowsOf<Membership>(
    db,
    sql`select team, json_agg(revision order by revision) as moves from team_moves
        where team in (select name from mentions where term = ${term('Team', subject)})
          and ${subject}::text = any(joined || departed)
        group by team`,
  )
