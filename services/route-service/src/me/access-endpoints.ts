import {
  accessRow,
  type OwnTool,
  ownAgents,
  ownQuery,
  ownRequestPolicy,
  ownRoute,
  ownTool,
  pageOf,
} from '@toolplane/api'
import { factsAt } from '@toolplane/audit'
import { identitiesOf, keyOf } from '@toolplane/model'
import { namespaceName, objectName } from '@toolplane/model/fields'
import { maxBy, union, uniq } from 'es-toolkit'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { type Api, forAnyone as config, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import { ApiProblem } from '../http/problems.ts'
import { statusOf } from '../rollout/status.ts'
import { type OwnRoute, OwnView } from './own-view.ts'

interface Listing<Item> {
  path: string
  operationId: string
  summary: string
  item: z.ZodType<Item>
  /** It has items only where something may be asked for. */
  requestable?: boolean
  /** In the order of their keys. */
  itemsOf(view: OwnView, route: OwnRoute): [key: string, item: Item][]
}

/** A list that goes route by route. A page costs the routes on it, and one sort of the sender's. */
function listByRoute<Item>(api: Api, context: Context, listing: Listing<Item>): void {
  const { path, operationId, summary, item, requestable, itemsOf } = listing
  const response = { 200: pageOf(item) as z.ZodType, ...problems }
  api.get(
    path,
    { schema: { operationId, summary, querystring: ownQuery, response }, config },
    async (request) => {
      const { limit, cursor, route: only } = request.query
      const [from, after] = readCursor(z.tuple([z.string(), z.string()]), cursor) ?? []
      await context.follower.catchUp()
      const view = new OwnView(context, request)
      const found: { position: string[]; item: Item }[] = []
      for (const own of view.routes({ from, only, requestable })) {
        const route = own.access.key
        for (const [key, item] of itemsOf(view, own))
          if (route !== from || key > (after ?? '')) found.push({ position: [route, key], item })
        if (found.length > limit) break
      }
      const { rows, next } = toPage(found, limit, ({ position }) => position)
      return { items: rows.map((row) => row.item), next }
    },
  )
}

function toolsOf(view: OwnView, own: OwnRoute): [string, OwnTool][] {
  const calls = view.rows(own).filter(({ kind }) => !kind)
  const granted = new Map(calls.map((row) => [row.tool, row]))
  return union([...granted.keys()], view.requestableTools(own))
    .sort()
    .map((tool) => [
      tool,
      {
        route: own.access.key,
        tool,
        state: granted.has(tool) ? 'granted' : 'requestable',
        only: granted.get(tool)?.only,
      },
    ])
}

export function ownAccessEndpoints(api: Api, context: Context): void {
  listByRoute(api, context, {
    path: '/v1/me/tools',
    operationId: 'listOwnTools',
    summary: 'The tools that you may call or ask for',
    item: ownTool,
    itemsOf: toolsOf,
  })
  listByRoute(api, context, {
    path: '/v1/me/access',
    operationId: 'listOwnAccess',
    summary: 'The tools that you may call, by which grants and until when',
    item: accessRow,
    itemsOf: (view, own) => view.rows(own).map((row) => [row.tool, row]),
  })
  listByRoute(api, context, {
    path: '/v1/me/request-policies',
    operationId: 'listOwnRequestPolicies',
    summary: 'What you may ask for, and for how long',
    item: ownRequestPolicy,
    requestable: true,
    // By position, since a cursor would give a policy's name away.
    itemsOf: (_, { access, policies }) =>
      policies.map(({ spec: { tools, maxDuration, selfApprove = false } }, position) => [
        String(position).padStart(6),
        { route: access.key, tools, maxDuration, selfApprove },
      ]),
  })

  const agentsSchema = {
    operationId: 'listOwnAgents',
    summary: 'The agents that may act for you',
    response: { 200: ownAgents, ...problems },
  }
  api.get('/v1/me/agents', { schema: agentsSchema, config }, async (request) => {
    const { objects } = await context.follower.catchUp()
    const { moment, party } = new OwnView(context, request)
    const { useOf } = factsAt(moment).party(party.subject, party.groups)
    const named = [...identitiesOf(objects, party.subject, party.groups)].flatMap((identity) =>
      [...objects.naming('AgentGrant', identity)].flatMap(({ spec }) => spec?.agent ?? []),
    )
    const items = uniq(named)
      .sort()
      .flatMap((agent) => {
        const last = maxBy(useOf(agent), ({ expiresAt }) => (expiresAt ? Date.parse(expiresAt) : Infinity))
        return last ? { agent, expiresAt: last.expiresAt } : []
      })
    return { items }
  })

  const routeSchema = {
    operationId: 'getOwnRoute',
    summary: 'The address of a route that you have a grant on, or may ask for',
    params: z.object({ namespace: namespaceName, name: objectName }),
    response: { 200: ownRoute, ...problems },
  }
  api.get('/v1/me/routes/:namespace/:name', { schema: routeSchema, config }, async (request) => {
    const world = await context.follower.catchUp()
    const key = keyOf(request.params)
    const route = new OwnView(context, request).route(key) && world.objects.get('ToolRoute', key)
    if (!route)
      throw new ApiProblem(404, 'not-found', `you have no grant on a route ${key}, and may ask for none`)
    return statusOf(world, context.rollout, route)
  })
}
