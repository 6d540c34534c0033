import { sql } from 'drizzle-orm'
import { type Queries, rowsOf } from '../database.ts'
import { textArray } from './read-past.ts'

/** What one revision did to a Team's members. */
export interface TeamMove {
  team: string
  revision: number
  /** Milliseconds since the epoch. */
  time: number
  joined: string[]
  departed: string[]
}

/** Those after one revision, through another. */
export const readTeamMoves = (db: Queries, teams: string[], after: number, through: number) =>
  rowsOf<TeamMove>(
    db,
    sql`select team, revision::float8, round(date_part('epoch', time) * 1000) as time,
          to_json(joined) as joined, to_json(departed) as departed
        from team_moves where team = any(${textArray(teams)}) and revision > ${after} and revision <= ${through}`,
  )

/** Who has left these teams from `revision` on. */
export const readFormerMembers = (db: Queries, teams: string[], revision: number) =>
  rowsOf<{ team: string; member: string }>(
    db,
    sql`select distinct team, unnest(departed) as member from team_moves
        where team = any(${textArray(teams)}) and revision >= ${revision}`,
  )
