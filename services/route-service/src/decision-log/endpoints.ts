import { decision, decisionPage, decisionSearch, decisionsQuery, exportFormat, logTime } from '@toolplane/api'
import { everyMatch, type Search, searchDecisions } from '@toolplane/store/queries/decisions-search'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import type { Rights } from '../http/rights.ts'
import { rowsAnswer, sendRows } from '../http/send-rows.ts'
import { countsEndpoint } from './counts.ts'
import { unusedEndpoint } from './unused.ts'
import { coverageFor, decisionFor, namespacesAsked, shownTo } from './visibility.ts'

const config = { openTo: 'role holders' } as const
export const decisionCursor = z.object({ time: logTime, id: z.guid() })
const columns = decision.keyof().options

export function decisionEndpoints(api: Api, context: Context): void {
  const { db } = context.database

  const listSchema = {
    operationId: 'listDecisions',
    summary: 'The decision log, newest first',
    querystring: decisionsQuery,
    response: { 200: decisionPage, ...problems },
  }
  api.get('/v1/decisions', { config, schema: listSchema }, async ({ rights, query }) => {
    const namespaces = namespacesAsked(rights, query)
    const before = readCursor(decisionCursor, query.cursor)
    const [found, coverage] = await Promise.all([
      searchDecisions(db, { ...query, namespaces, before, limit: query.limit + 1 }),
      coverageFor(db, rights, query),
    ])
    const { rows, next } = toPage(found, query.limit, ({ time, id }) => ({ time, id }))
    return { items: rows.map((row) => shownTo(rights, row)), next, ...coverage }
  })

  const getSchema = {
    operationId: 'getDecision',
    summary: 'One decision, by the id in its refusal',
    params: z.object({ id: z.guid() }),
    response: { 200: decision, ...problems },
  }
  api.get('/v1/decisions/:id', { config, schema: getSchema }, ({ rights, params }) =>
    decisionFor(db, rights, params.id),
  )

  async function* shownMatches(rights: Rights, search: Search) {
    for await (const one of everyMatch(db, search)) yield shownTo(rights, one)
  }

  const exportSchema = {
    operationId: 'exportDecisions',
    summary: 'Every matching decision as a file, newest first',
    querystring: decisionSearch.extend({ format: exportFormat.default('jsonl') }),
    response: { 200: rowsAnswer, ...problems },
  }
  api.get('/v1/decisions/export', { config, schema: exportSchema }, async ({ query, rights }, reply) => {
    const search = { ...query, namespaces: namespacesAsked(rights, query) }
    return sendRows(reply, query.format, columns, shownMatches(rights, search))
  })

  countsEndpoint(api, context)
  unusedEndpoint(api, context)
}
