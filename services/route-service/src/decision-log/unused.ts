import { logTime, type UnusedGrant, unusedPage, unusedQuery } from '@toolplane/api'
import {
  compileRouteExposure,
  limits,
  MultiMap,
  parseSubject,
  type ToolFacts,
  type World,
} from '@toolplane/model'
import { firstRevisionSince, type Queries, readClock } from '@toolplane/store'
import { type OpenRun, readOpenRuns } from '@toolplane/store/queries/bridge-runs'
import { readAgentUses, readRouteUses } from '@toolplane/store/queries/decisions-uses'
import { readFormerMembers } from '@toolplane/store/queries/team-moves'
import { delay, memoize, uniq } from 'es-toolkit'
import { z } from 'zod'
import type { Context } from '../context.ts'
import { momentFor, pointInHistory } from '../history/point-in-history.ts'
import { type Api, problems } from '../http/api.ts'
import { readCursor, toPage } from '../http/paging.ts'
import { ApiProblem } from '../http/problems.ts'
import { type DetailedUse, withDetails } from './content-used.ts'
import { grantPlace, grantsInOrder, placeOf } from './grants-in-order.ts'
import { type Grant, narrowGrant, targetOf } from './narrow-grant.ts'
import { indexUses } from './usage.ts'
import { coverageFor, namespacesAsked } from './visibility.ts'

const dayMs = 86_400_000
const cursorSchema = z.object({ since: logTime, after: grantPlace })

function offeredTools(world: World, key: string): ToolFacts[] {
  const route = world.route(key)?.served
  if (!route) return []
  const exposureOf = compileRouteExposure(world, route)
  return (world.catalog(route) ?? []).filter(({ name }) => exposureOf(name).state === 'exposed')
}

/** Until the log holds what every running bridge had decided by then. One that is silent shows as a gap. */
async function untilLogged(db: Queries, time: number): Promise<void> {
  const isBehind = ({ awaited, through }: OpenRun) => awaited && through < time
  while (Date.now() < time + limits.logCatchUpMs && [...(await readOpenRuns(db)).values()].some(isBehind))
    await delay(100)
}

export function unusedEndpoint(api: Api, context: Context): void {
  const { database, follower } = context
  const { db } = database
  const { world } = follower

  /** `firstRevision` is the first in the window. */
  async function examine(
    grants: Grant[],
    since: Date,
    firstRevision: number,
    ofOneRoute: boolean,
  ): Promise<UnusedGrant[]> {
    const targets = (kind: Grant['kind']) => uniq(grants.filter((grant) => grant.kind === kind).map(targetOf))
    const subjects = uniq(grants.flatMap(({ spec }) => spec.subjects)).map(parseSubject)
    const teams = subjects.flatMap((subject) => (subject?.type === 'team' ? subject.id : []))
    const members = new MultiMap<string>()
    for (const team of teams) {
      for (const member of world.objects.get('Team', team)?.spec?.members ?? []) members.add(team, member)
    }
    // A team that rotates, such as those on call, was used if anyone used it who has since left.
    for (const { team, member } of await readFormerMembers(db, teams, firstRevision))
      members.add(team, member)

    const uses = new MultiMap<DetailedUse>()
    const onRoutes = await readRouteUses(db, targets('ToolGrant'), since)
    for (const use of ofOneRoute ? await withDetails(db, onRoutes, since) : onRoutes)
      uses.add(`ToolGrant ${use.target}`, use)
    for (const use of await readAgentUses(db, targets('AgentGrant'), since))
      uses.add(`AgentGrant ${use.target}`, use)
    const usesOn = memoize((target: string) => indexUses([...uses.get(target)], (team) => members.get(team)))
    const offeredOn = memoize((route: string) => offeredTools(world, route))
    const now = new Date((await readClock(db)).now)
    return grants.flatMap((grant) => {
      const offered = grant.kind === 'ToolGrant' ? offeredOn(targetOf(grant)) : []
      return narrowGrant(grant, usesOn(`${grant.kind} ${targetOf(grant)}`), offered, now) ?? []
    })
  }

  const schema = {
    operationId: 'listUnusedAccess',
    summary: 'Grants, subjects and tools that no call has needed for a time',
    querystring: unusedQuery,
    response: { 200: unusedPage, ...problems },
  }
  const config = { openTo: 'role holders' } as const
  api.get('/v1/access/unused', { config, schema }, async ({ rights, query }) => {
    await follower.catchUp()
    const namespaces = namespacesAsked(rights, query)
    const cursor = readCursor(cursorSchema, query.cursor)
    const { route, agent, soFar, days = 30 } = query
    if (query.catchUp) await untilLogged(db, Date.now())
    const asked = soFar ? (await coverageFor(db, rights, {})).reachesFrom : query.since
    const start = new Date(cursor?.since ?? asked ?? Date.now() - days * dayMs)
    const since = start.toISOString()
    if (start.getTime() > Date.now())
      throw new ApiProblem(400, 'invalid-request', 'since must be in the past')
    const coverage = await coverageFor(db, rights, { since })
    if (since < coverage.reachesFrom) {
      const detail = `the window starts at ${since}, but the decision log reaches back only to ${coverage.reachesFrom}`
      throw new ApiProblem(422, 'window-too-long', detail)
    }

    const firstRevision = await firstRevisionSince(db, start)
    const point = await pointInHistory(context, query.asOf)
    const judged = await momentFor(context, point, { routes: route ? [route] : [], agent })
    const remaining: Grant[] = []
    for (const grant of grantsInOrder(judged.world, { namespaces, route, agent, after: cursor?.after })) {
      if (soFar || grant.revision < firstRevision) remaining.push(grant)
      if (remaining.length > query.limit) break
    }
    const { rows, next } = toPage(remaining, query.limit, (grant) => ({ since, after: placeOf(grant) }))
    const hadTime = (grant: Grant) =>
      soFar ||
      grant.kind === 'AgentGrant' ||
      (world.objects.get('ToolRoute', targetOf(grant))?.createdAt ?? '') < since
    const items = await examine(rows.filter(hadTime), start, firstRevision, !!route)
    return { items, next, since, ...coverage }
  })
}
