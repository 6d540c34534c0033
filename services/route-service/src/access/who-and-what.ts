import {
  type Ability,
  type AccessRow,
  accessGrid,
  accessPage,
  gridQuery,
  whatCanQuery,
  whoCanQuery,
} from '@toolplane/api'
import { fewNotes, groupsNote, namedRows, notesOn, RouteAccess, requestNotes } from '@toolplane/audit'
import { everyUser, isCaller, splitKey } from '@toolplane/model'
import { uniq } from 'es-toolkit'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { momentFor, type PointInHistory, pointInHistory } from '../history/point-in-history.ts'
import { type Api, forRoleHolders, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import type { Rights } from '../http/rights.ts'
import { listAndExport } from '../objects/list-and-export.ts'
import { positioned, routeBatches, routesOpenTo, rowPosition, scopeNotes } from './rows.ts'
import { withSeen } from './seen-with-groups.ts'

const listing = { page: accessPage, position: rowPosition }

/** An export outlasts the present, so it reads its revision from history. */
async function vantageFor(
  context: Context,
  asOf: string | undefined,
  limit?: number,
): Promise<PointInHistory> {
  const point = await pointInHistory(context, asOf)
  return limit === undefined ? { ...point, live: undefined } : point
}

export async function accessTo(
  context: Context,
  rights: Rights,
  point: PointInHistory,
  route: string,
  agent?: string,
  may?: Ability,
) {
  rights.require('viewer', splitKey(route).namespace)
  return new RouteAccess(await momentFor(context, point, { routes: [route], agent }), route, may)
}

export function whoCanEndpoints(api: Api, context: Context): void {
  listAndExport(api, {
    ...listing,
    url: '/v1/access/who-can',
    name: 'WhoCan',
    summary: "Who may call a route's tools, with teams expanded",
    query: whoCanQuery,
    columns: ['subject', 'route', 'tool', 'agent', 'via', 'only', 'seenWithGroup'],
    async open({ rights, query: { route, tool, agent, asOf, may = 'call' }, after, limit }) {
      const point = await vantageFor(context, asOf, limit)
      const access = await accessTo(context, rights, point, route, agent, may)
      const rowsOf = (subject: string) =>
        tool === undefined ? access.rows({ subject, agent }) : namedRows(access, { subject, agent }, tool)
      function* rows() {
        for (const subject of access.candidates(agent))
          if (subject >= (after?.[1] ?? '')) yield* positioned(rowsOf(subject), after)
      }
      const notes = notesOn(access).filter(({ code }) => tool === undefined || code !== 'unknown-catalog')
      if (may === 'call') notes.push(...fewNotes(requestNotes(access, tool)))
      // The log keeps only when someone was last seen, which says nothing of the past.
      const shown = asOf === undefined ? withSeen(rows(), context, rights) : rows()
      return { rows: shown, more: () => ({ revision: access.moment.world.revision, notes }) }
    },
  })
}

export function whatCanEndpoints(api: Api, context: Context): void {
  listAndExport(api, {
    ...listing,
    url: '/v1/access/what-can',
    name: 'WhatCan',
    summary: 'The tools that a subject may call',
    query: whatCanQuery,
    columns: ['subject', 'route', 'tool', 'agent', 'via', 'only'],
    async open({ rights, query: { subject, group: groups, agent, asOf }, after, limit }) {
      const asker = { subject, groups, agent }
      const point = await vantageFor(context, asOf, limit)
      const mayHaveGroups = !groups && (isCaller(subject) || subject === everyUser)
      const notes = [...scopeNotes(rights), ...(mayHaveGroups ? [groupsNote] : [])]
      async function* rows() {
        for (const routes of routeBatches(await routesOpenTo(context, point, asker), rights, after)) {
          const moment = await momentFor(context, point, { routes, agent })
          for (const route of routes) {
            const access = new RouteAccess(moment, route)
            notes.push(...notesOn(access).filter(({ code }) => code === 'unknown-catalog'))
            yield* positioned(access.rows(asker), after)
          }
        }
      }
      return { rows: rows(), more: () => ({ revision: point.revision, notes: fewNotes(notes) }) }
    },
  })
}

const narrowCells = (rows: AccessRow[]) =>
  rows.flatMap(({ tool, kind, only }) => (kind || only ? { tool, kind, only } : []))

export function gridEndpoint(api: Api, context: Context): void {
  const schema = {
    operationId: 'getAccessGrid',
    summary: "A route's subjects by its tools",
    querystring: gridQuery,
    response: { 200: accessGrid, ...problems },
  }
  api.get('/v1/access/grid', { schema, config: forRoleHolders }, async ({ query, rights }) => {
    const access = await accessTo(context, rights, await pointInHistory(context, query.asOf), query.route)
    const after = readCursor(z.string(), query.cursor) ?? ''
    const subjects = access.candidates().filter((subject) => subject > after)
    const { rows, next } = toPage(subjects, query.limit, (subject) => subject)
    const names = access.tools()
    const tools = access.route ? names.map((name) => ({ name, ...access.exposure(name) })) : []
    const positions = new Map(names.map((name, position) => [name, position]))
    const items = rows.map((subject) => ({
      subject,
      holders: uniq(access.holdings({ subject }).map(({ holder }) => holder)),
      blocked: access.blocked(subject),
      allowed: access.allowed({ subject }, names).flatMap((tool) => positions.get(tool) ?? []),
      narrow: access.hasTerms ? narrowCells(access.rows({ subject })) : undefined,
    }))
    return {
      tools,
      items,
      next,
      revision: access.moment.world.revision,
      notes: fewNotes([...notesOn(access), ...requestNotes(access)]),
    }
  })
}
