import { exportFormat, pageQuery } from '@toolplane/api'
import { pacer } from '@toolplane/service-kit/in-steps'
import type { z } from 'zod'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import type { Rights } from '../http/rights.ts'
import { rowsAnswer, sendRows } from '../http/send-rows.ts'
import { stillAuthorized } from '../http/still-authorized.ts'

export interface Opening<Query, Position> {
  rights: Rights
  query: Query
  after?: Position
  /** Absent for an export, which reads to the end. */
  limit?: number
}

export interface Rows<Item, Position> {
  rows: AsyncIterable<{ item: Item; position: Position }> | Iterable<{ item: Item; position: Position }>
  /** The page's other fields, asked for once its rows are read. */
  more?: () => object
}

interface Listing<Query extends z.ZodObject, Item, Position> {
  url: string
  name: string
  summary: string
  query: Query
  page: z.ZodType<{ items: Item[] }>
  position: z.ZodType<Position>
  columns: (keyof Item & string)[]
  /** Refuses what it must before any row is sent. */
  open(opening: Opening<z.output<Query>, Position>): Promise<Rows<Item, Position>>
}

/** One source of rows as two endpoints: pages at `url`, and a stream of them all at `url/export`. */
export function listAndExport<Query extends z.ZodObject, Item, Position>(
  api: Api,
  { url, name, summary, query: filter, page, position, columns, open }: Listing<Query, Item, Position>,
): void {
  const base: z.ZodObject = filter
  const listSchema = {
    operationId: `list${name}`,
    summary,
    querystring: base.extend(pageQuery.shape),
    response: { 200: page as z.ZodType, ...problems },
  }
  api.get(url, { schema: listSchema, config: forRoleHolders }, async (request) => {
    const { limit, cursor, ...query } = request.query as z.output<typeof pageQuery>
    const after = readCursor(position, cursor)
    const { rows, more } = await open({
      rights: request.rights,
      query: query as z.output<Query>,
      after,
      limit,
    })
    const found = []
    const pace = pacer()
    for await (const row of rows) {
      if (found.push(row) > limit) break
      await pace()
    }
    const { rows: shown, next } = toPage(found, limit, (row) => row.position)
    return { items: shown.map(({ item }) => item), next, ...more?.() }
  })

  const exportSchema = {
    operationId: `export${name}`,
    summary: `${summary}, as JSON Lines or CSV`,
    querystring: base.extend({ format: exportFormat.default('jsonl') }),
    response: { 200: rowsAnswer, ...problems },
  }
  api.get(`${url}/export`, { schema: exportSchema, config: forRoleHolders }, async (request, reply) => {
    const { format, ...query } = request.query as { format: z.output<typeof exportFormat> }
    const entitled = stillAuthorized(request)
    const { rows } = await open({ rights: request.rights, query: query as z.output<Query> })
    async function* items() {
      const pace = pacer()
      for await (const { item } of rows) {
        yield item
        await pace()
      }
    }
    return sendRows(reply, format, columns, items(), entitled)
  })
}
