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

const listed = (days: DayStreams[]): SQL => sql`unnest(
  ${intArray(days.flatMap(({ day, keys }) => keys.map(() => day)))}, ${intArray(days.flatMap(({ keys }) => keys))}
) as stream(date, key)`

/**
 * The order of nulls chooses the index, and a count that the planner cannot see keeps it from sorting instead, as it
 * would in a new day's table.
 */
const firstRows = (column: Column, count: number): SQL =>
  sql`order by ms ${sql.raw(column ? 'desc' : 'desc nulls last')} fetch first (select ${count}::integer) rows with ties`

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

  /** Takes the matches among the next `budget` rows of one stream, and says whether that was the rest of its day. */
  async walk(column: Column, stream: DayStreams, budget: number, condition: SQL): Promise<boolean> {
    const next = this.#newest(column, [stream], budget)
    const from = (rows: SQL) => sql`${listed([stream])}, lateral (${rows}) as found`
    await this.#take(
      from(sql`select * from (${next}) as next where ${condition} ${firstRows(column, this.wanted)}`),
    )
    if (this.wanted === 0) return false
    const isRest =
      (await rowsOf(this.#db, sql`select 1 from ${from(next)} offset ${budget - 1} limit 1`)).length === 0
    for (const { time } of this.found) this.to = Math.min(this.to, Date.parse(time) - 1)
    if (isRest) this.to = stream.day * dayMs - 1
    return isRest
  }

  /** Takes the newest rows of these streams. A few of each show how far back the page can reach. */
  merge(column: Column, days: DayStreams[]): Promise<void> {
    return this.#inGroups(days, (group) => {
      const streams = sumBy(group, ({ keys }) => keys.length)
      const sample = this.#each(column, group, Math.ceil((2 * this.wanted) / streams))
      const reach = sql`(select ${timeOfRow} from ${sample} order by 1 desc offset ${this.wanted - 1} limit 1)`
      return this.#each(column, group, this.wanted, streams > group.length ? reach : undefined)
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

  #each(column: Column, days: DayStreams[], count: number, from?: SQL): SQL {
    return sql`${listed(days)}, lateral (${this.#newest(column, days, count, from)}) as found`
  }

  /** The newest `count` rows of the row `stream`. */
  #newest(column: Column, days: DayStreams[], count: number, from = sql`null`): SQL {
    const start = sql.raw(`stream.date * ${dayMs}::int8`)
    return sql`
      select * from decisions
      where day = stream.date and day = any(${intArray(days.map(({ day }) => day))})
        ${column && sql.raw(`and ${column} = stream.key`)}
        and ms between greatest(${this.from}::int8, ${from}) - ${start} and ${this.to}::int8 - ${start}
        and ${this.#pastCursor}
      ${firstRows(column, count)}`
  }
}
