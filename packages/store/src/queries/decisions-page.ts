import { type SQL, sql } from 'drizzle-orm'
import { sumBy } from 'es-toolkit'
import { type Queries, rowsOf } from '../database.ts'
import {
  dayMs,
  daysPerQuery,
  intArray,
  readRows,
  type SearchOptions,
  type StoredDecision,
  timeOfRow,
} from './decision-rows.ts'

/** A stream is a day's decisions of one namespace or pattern, or all of them, which an index has in order of time. */
export interface DayStreams {
  day: number
  keys: number[]
}

type Column = 'namespace' | 'pattern' | undefined

const endOfTime = Date.parse('9999-12-31')

/** A page of a search, filled from the newest time backwards. */
export class Page {
  readonly found: StoredDecision[] = []
  /** The times that are still to be read, both included. */
  readonly from: number
  to: number
  readonly #db: Queries
  readonly #limit: number
  readonly #pastCursor: SQL

  constructor(db: Queries, { since, until, before, limit }: SearchOptions) {
    const cursor = before ? Date.parse(before.time) : endOfTime
    this.from = since ? Date.parse(since) : -endOfTime
    this.to = Math.min(cursor, until ? Date.parse(until) - 1 : endOfTime)
    this.#db = db
    this.#limit = limit
    this.#pastCursor = before ? sql`(${timeOfRow} < ${cursor} or id < ${before.id})` : sql`true`
  }

  get wanted(): number {
    return this.#limit - this.found.length
  }

  /** Takes the matches among about the next `budget` rows of a day, and says how many rows that was. */
  async walk(column: Column, streams: DayStreams, budget: number, condition: SQL): Promise<number> {
    const each = Math.ceil(budget / streams.keys.length)
    const [{ rows, edge } = { rows: 0, edge: null }] = await rowsOf<{ rows: number; edge: number | null }>(
      this.#db,
      sql`select coalesce(sum(rows), 0)::integer as rows, (max(oldest) filter (where rows >= ${each}))::float8 as edge
          from (select count(*) as rows, min(${timeOfRow}) as oldest
                from ${this.#newest(column, [streams], each)} group by stream.key) as reached`,
    )
    const rest = edge ?? streams.day * dayMs - 1
    await this.#take(this.#newest(column, [streams], this.wanted, sql`${rest + 1}::int8`, condition))
    this.to = rest
    return edge === null ? rows : budget
  }

  /** Takes the newest rows of these streams. A few of each show how far back the page can reach. */
  merge(column: Column, days: DayStreams[]): Promise<void> {
    return this.#inGroups(days, (group) => {
      const streams = sumBy(group, ({ keys }) => keys.length)
      const sample = this.#newest(column, group, Math.ceil((2 * this.wanted) / streams))
      const reach = sql`(select ${timeOfRow} from ${sample} order by 1 desc offset ${this.wanted - 1} limit 1)`
      return this.#newest(column, group, this.wanted, streams > group.length ? reach : undefined)
    })
  }

  /** Takes the newest of these days' rows with some details. `offset 0` keeps the planner to their index. */
  sift(days: DayStreams[], details: SQL, condition: SQL): Promise<void> {
    return this.#inGroups(
      days,
      (group) => sql`(
        select * from (select * from decisions where day = any(${intArray(group.map(({ day }) => day))}) and ${details} offset 0) as held
        where ${timeOfRow} between ${this.from} and ${this.to} and ${this.#pastCursor} and ${condition}) as found`,
    )
  }

  /** A busy day fills a page alone, and quiet ones should not each cost a query. */
  async #inGroups(days: DayStreams[], rowsOfGroup: (group: DayStreams[]) => SQL): Promise<void> {
    const left = [...days]
    for (let size = 1; this.wanted > 0 && left.length > 0; size = Math.min(4 * size, daysPerQuery)) {
      const group = left.splice(0, size)
      await this.#take(rowsOfGroup(group))
      this.to = Math.min(...group.map(({ day }) => day)) * dayMs - 1
    }
  }

  async #take(rows: SQL): Promise<void> {
    const query = sql`select found.* from ${rows} order by day desc, ms desc, id desc limit ${this.wanted}`
    this.found.push(...(await readRows(this.#db, query)))
  }

  /**
   * The newest `count` of each stream. The order of nulls chooses the index, and a count that the planner cannot see
   * keeps it from sorting instead, as it would in a new day's table.
   */
  #newest(column: Column, days: DayStreams[], count: number, from?: SQL, condition = sql`true`): SQL {
    const dayOfEach = days.flatMap(({ day, keys }) => keys.map(() => day))
    const start = sql.raw(`stream.date * ${dayMs}::int8`)
    return sql`
      unnest(${intArray(dayOfEach)}, ${intArray(days.flatMap(({ keys }) => keys))}) as stream(date, key),
      lateral (
        select * from decisions
        where day = stream.date and day = any(${intArray(days.map(({ day }) => day))})
          ${column && sql.raw(`and ${column} = stream.key`)}
          and ms between greatest(${this.from}::int8, ${from ?? sql`null`}) - ${start} and ${this.to}::int8 - ${start}
          and ${this.#pastCursor} and ${condition}
        order by ms ${sql.raw(column ? 'desc' : 'desc nulls last')} fetch first (select ${count}::integer) rows with ties
      ) as found`
  }
}
