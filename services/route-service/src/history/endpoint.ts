import { type HistoryEntry, type HistoryQuery, historyEntry, historyQuery, pageOf } from '@toolplane/api'
import { diffOf } from '@toolplane/audit'
import { actionOf, limits, splitKey } from '@toolplane/model'
import { type ChangeRow, listChanges } from '@toolplane/store/queries/list-changes'
import { revisionAt } from '@toolplane/store/queries/read-past'
import { teamsEverGranted } from '@toolplane/store/queries/teams-of-route'
import { readMemberships } from '@toolplane/store/queries/teams-of-subject'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { namespacesAsked } from '../decision-log/visibility.ts'
import type { Api } from '../http/api.ts'
import type { Rights } from '../http/rights.ts'
import { listAndExport } from '../objects/list-and-export.ts'
import { summaryFor } from '../rollout/revision-endpoints.ts'
import { bearingOnRoute, bearsOnSubject, bearsThroughTeam, termsOfSubject } from './bearing.ts'
import { pointInHistory } from './point-in-history.ts'

// A row holds two versions of an object, which may be large.
const exportBatch = 200

type Position = [revision: number, position: number]

function entryOf(row: ChangeRow, rights: Rights): HistoryEntry {
  const { kind, namespace, name } = row
  const change = { kind, namespace, name, before: row.before ?? undefined, after: row.after ?? undefined }
  return {
    ...summaryFor(rights, { ...row, number: row.revision, time: new Date(row.time) }),
    kind,
    namespace: namespace || undefined,
    name,
    action: actionOf(change),
    diff: diffOf(change),
  }
}

async function* entries(
  context: Context,
  rights: Rights,
  query: HistoryQuery,
  pageSize: number,
  after?: Position,
) {
  const { db } = context.database
  const { since, until, asOf, namespace, subject, route: key, ...filter } = query
  const route = key === undefined ? undefined : splitKey(key)
  const afterRevision = since ? await revisionAt(db, new Date(Date.parse(since) - 1)) : 0
  const newest = Math.min(
    until ? await revisionAt(db, new Date(until)) : Number.MAX_SAFE_INTEGER - 1,
    asOf ? (await pointInHistory(context, asOf)).revision : Infinity,
  )
  const teams = key === undefined ? undefined : await teamsEverGranted(db, key)
  const memberships = subject === undefined ? [] : await readMemberships(db, subject)
  const terms =
    subject === undefined
      ? undefined
      : [subject, ...memberships.map(({ team }) => `team:${team}`)].flatMap(termsOfSubject)
  let limit = pageSize
  let before = after ?? ([newest + 1, 0] as Position)
  for (;;) {
    const namespaces = rights.readable(route?.namespace ?? namespace)
    const found = await listChanges(db, {
      ...filter,
      route,
      teams,
      terms,
      namespaces,
      afterRevision,
      before,
      limit,
    })
    const seesAll = rights.can('viewer')
    const rows = key === undefined ? found : await bearingOnRoute(db, found, key, seesAll)
    for (const row of rows) {
      // What is withheld from a tenant must not be found out by filtering on it.
      if ((filter.actor ?? row.actor) !== row.actor || (filter.name ?? row.name) !== row.name) continue
      if (
        subject === undefined ||
        bearsOnSubject(row, subject) ||
        bearsThroughTeam(row, memberships, seesAll)
      )
        yield { item: entryOf(row, rights), position: [row.revision, row.position] as Position }
    }
    const last = found[limit - 1]
    if (!last) return
    before = [last.revision, last.position]
    // Most rows may have been passed over.
    if (teams ?? terms) limit = Math.min(limit * 4, limits.pageSize)
  }
}

export function historyEndpoints(api: Api, context: Context): void {
  listAndExport(api, {
    url: '/v1/history',
    name: 'History',
    summary: 'Changes to objects, newest first, field by field',
    query: historyQuery,
    page: pageOf(historyEntry),
    position: z.tuple([z.int(), z.int32()]),
    columns: ['revision', 'time', 'actor', 'reason', 'kind', 'namespace', 'name', 'action', 'diff'],
    async open({ rights, query, after, limit = exportBatch }) {
      namespacesAsked(rights, { namespace: query.namespace, route: query.route })
      return { rows: entries(context, rights, query, limit + 1, after) }
    },
  })
}
