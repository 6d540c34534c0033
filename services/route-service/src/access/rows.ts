import type { AccessRow, Note } from '@toolplane/api'
import { type Asker, openGateways, routesLeadingTo, spanOrder } from '@toolplane/audit'
import { groupSubjects, identitiesOf, type Stored, splitKey, term, World } from '@toolplane/model'
import { readObjectsAt } from '@toolplane/store/queries/read-past'
import { z } from 'zod'
import type { Context } from '../context.ts'
import type { PointInHistory } from '../history/point-in-history.ts'
import type { Rights } from '../http/rights.ts'

/** Route, subject, tool, and for a report the start. Rows come in this order. */
export const rowPosition = z.array(z.string()).length(4)

function isAfter(position: string[], cursor: string[]): boolean {
  const first = position.findIndex((part, index) => part !== cursor[index])
  return (position[first] ?? '') > (cursor[first] ?? '')
}

export function* positioned<Row extends AccessRow & { from?: string }>(rows: Row[], after?: string[]) {
  for (const item of rows) {
    const position = [item.route, item.subject, item.tool, spanOrder(item)]
    if (!after || isAfter(position, after)) yield { item, position }
  }
}

const largestBatch = 32

/**
 * The routes that the reader may see, from the cursor's on. Batches start small, since one route may fill a page.
 * Rights are judged batch by batch, because an export can outlast a role.
 */
export function* routeBatches(
  routes: Iterable<string>,
  rights: Rights,
  after?: string[],
): Generator<string[]> {
  const visible = (route: string) => rights.can('viewer', splitKey(route).namespace)
  const left = [...routes].filter((route) => route >= (after?.[0] ?? '') && visible(route)).sort()
  for (let size = 1; left.length > 0; size = Math.min(size * 4, largestBatch)) {
    const batch = left.splice(0, size)
    for (const route of batch) rights.require('viewer', splitKey(route).namespace)
    yield batch
  }
}

export const scopeNotes = (rights: Rights): Note[] =>
  rights.can('viewer')
    ? []
    : [{ code: 'own-namespaces', message: 'only namespaces where you have a role are covered' }]

/** Just enough of the past for `routesOpenTo`. */
async function leadsAt(
  { database: { db } }: Context,
  revision: number,
  { subject, groups }: Asker,
): Promise<World> {
  const read = (wanted: string[]): Promise<Stored[]> => readObjectsAt(db, revision, { terms: wanted })
  const teams = [subject, ...groupSubjects(subject, groups ?? [])].map((one) => term('Team', one))
  const first = await read([...teams, 'ToolGateway', 'GatewayPolicy', 'GatewayDefaults'])
  const world = World.of(revision, first)
  const grants = [...identitiesOf(world.objects, subject, groups)].map((holder) => term('ToolGrant', holder))
  for (const object of await read([...grants, ...openGateways(world).map((key) => term('gateway', key))]))
    world.objects.set(object, object)
  return world
}

/** The routes on which a subject may have something. */
export async function routesOpenTo(
  context: Context,
  point: PointInHistory,
  asker: Asker,
): Promise<Set<string>> {
  return routesLeadingTo(point.live ?? (await leadsAt(context, point.revision, asker)), asker)
}
