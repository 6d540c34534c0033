import { asOf, pageQuery, type ToolChange, toolCatalog, toolDiff } from '@toolplane/api'
import { type CatalogEntry, entriesOfCatalog, entryKey, keyOf } from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { readDefinitions } from '@toolplane/store'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { momentFor, pointInHistory } from '../history/point-in-history.ts'
import { type Api, forRoleHolders as config, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import {
  awaitingApproval,
  catalogSummary,
  changesBetween,
  contentOf,
  servedRoute,
  toolsOf,
} from './route-tools.ts'

export const toolsUrl = '/v1/namespaces/:namespace/toolroutes/:name/tools'
export const routeParams = z.object({ namespace: fields.namespaceName, name: fields.objectName })

function pageByName<Item extends CatalogEntry>(all: Item[], { cursor, limit }: z.output<typeof pageQuery>) {
  const last = readCursor(z.string(), cursor) ?? ''
  const { rows, next } = toPage(
    all.filter((item) => entryKey(item) > last),
    limit,
    entryKey,
  )
  return { items: rows, next }
}

const worldOfRoute = async (context: Context, key: string, moment?: string) =>
  (await momentFor(context, await pointInHistory(context, moment), { routes: [key] })).world

export function catalogReadEndpoints(api: Api, context: Context): void {
  const shared = { tags: ['Tools'], params: routeParams }

  async function addDefinitions(versions: ToolChange['before'][]): Promise<void> {
    const stored = await readDefinitions(
      context.database.db,
      versions.flatMap((version) => version?.digest ?? []),
    )
    for (const version of versions) {
      const json = stored.get(version?.digest ?? '')
      if (version && json) version.definition = JSON.parse(json)
    }
  }

  const listSchema = {
    ...shared,
    operationId: 'listRouteTools',
    summary: "A route's catalog: each tool's definition, and whether it is exposed",
    querystring: pageQuery
      .extend({
        asOf,
        all: z.stringbool().optional().describe('Also its prompts, resource templates and instructions.'),
      })
      .strict(),
    response: { 200: toolCatalog, ...problems },
  }
  api.get(toolsUrl, { schema: listSchema, config }, async ({ params, query, rights }) => {
    rights.require('viewer', params.namespace)
    const key = keyOf(params)
    const world = await worldOfRoute(context, key, query.asOf)
    const route = servedRoute(world, key)
    const items = [...toolsOf(world, route), ...(query.all ? contentOf(world, route) : [])]
    const answer = { ...catalogSummary(world, route), ...pageByName(items, query) }
    await addDefinitions(answer.items)
    return answer
  })

  const diffSchema = {
    ...shared,
    operationId: 'diffRouteTools',
    summary: 'The tools that await approval, or those that changed since a revision',
    querystring: pageQuery
      .extend({
        asOf,
        since: asOf.describe(
          "A revision or a time. Default: the approved definitions; without pins, before the catalog's last change.",
        ),
      })
      .strict(),
    response: { 200: toolDiff, ...problems },
  }
  api.get(`${toolsUrl}/diff`, { schema: diffSchema, config }, async ({ params, query, rights }) => {
    rights.require('viewer', params.namespace)
    const key = keyOf(params)
    const world = await worldOfRoute(context, key, query.asOf)
    const route = servedRoute(world, key)
    // All that is needed of the present is read before the next wait, during which it may move on.
    const summary = catalogSummary(world, route)
    const present = [...(world.catalog(route) ?? []), ...world.content(route)]
    const lastChange = world.objects.get('ToolCatalog', key)?.revision ?? world.revision
    const since = query.since ?? (route.pinTools ? undefined : String(lastChange - 1))
    const past = since === undefined ? undefined : await worldOfRoute(context, key, since)
    const changes = past
      ? changesBetween(entriesOfCatalog(past.objects.get('ToolCatalog', key)?.spec), present)
      : awaitingApproval(world, route)
    const answer = { ...summary, since: past?.revision, ...pageByName(changes, query) }
    await addDefinitions(answer.items.flatMap(({ before, after }) => [before, after]))
    return answer
  })
}
