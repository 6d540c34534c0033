import type { Moment, Period } from '@toolplane/audit'
import { dependenciesOf, describeRef, keyOf, kindsWhere, term, type Wanted, World } from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import { readObjectsAt, readVersions, revisionAt, timeOfRevision } from '@toolplane/store/queries/read-past'
import { readTeamMoves } from '@toolplane/store/queries/team-moves'
import { groupBy, partition, uniqBy } from 'es-toolkit'
import type { Context } from '../context.ts'
import { notFound } from '../http/problems.ts'

/** The point in history that a question is about. */
export interface PointInHistory {
  revision: number
  /** When expiries are judged. */
  now: number
  /** The current world, for a question about the present. */
  live?: World
}

export async function pointInHistory(
  { database, follower }: Context,
  asOf?: string,
): Promise<PointInHistory> {
  if (asOf === undefined) {
    const live = await follower.catchUp()
    return { revision: live.revision, now: Date.now(), live }
  }
  if (!/^\d+$/.test(asOf))
    return { revision: await revisionAt(database.db, new Date(asOf)), now: Date.parse(asOf) }
  const revision = Number(asOf)
  const time = revision === 0 ? new Date(0) : await timeOfRevision(database.db, revision)
  if (!time) throw notFound(`revision ${revision}`)
  return { revision, now: time.getTime() }
}

/** The objects that bear on these routes, and this agent, at `from`, and what becomes of them up to `through`. */
export async function readSlice(
  db: Queries,
  { routes, agent, grantsOnly }: { routes: string[]; agent?: string; grantsOnly?: true },
  from: number,
  through = from,
): Promise<Pick<Period, 'objects' | 'steps' | 'moves'>> {
  const later = async (wanted: Wanted) => (through > from ? readVersions(db, from, through, wanted) : [])
  const terms = [
    ...routes.map((key) => term('route', key)),
    ...(agent === undefined ? [] : [term('agent', agent)]),
    // Blocks and gateways' defaults do not change who holds a grant.
    ...(grantsOnly ? [] : kindsWhere(({ global }) => global)),
  ]
  const [parts, laterParts] = await Promise.all([readObjectsAt(db, from, { terms }), later({ terms })])
  const needed = dependenciesOf([...parts, ...laterParts.flatMap(({ after }) => after ?? [])])
  // Each version of a Team may hold thousands of members, so only their moves are read.
  const [teams, refs] = partition(needed.refs ?? [], ({ kind }) => kind === 'Team')
  const [others, laterOthers, moves] = await Promise.all([
    readObjectsAt(db, from, needed),
    later({ ...needed, refs }),
    through > from && teams.length > 0 ? readTeamMoves(db, teams.map(keyOf), from, through) : [],
  ])
  const versions = uniqBy([...laterParts, ...laterOthers], (one) => `${one.revision} ${describeRef(one)}`)
  const steps = Object.values(groupBy(versions, ({ revision }) => revision)).map((together) => ({
    revision: together[0]?.revision ?? from,
    time: together[0]?.time ?? 0,
    changes: together.map((version) => ({ ...version, after: version.after ?? undefined })),
  }))
  return { objects: [...parts, ...others], steps, moves }
}

export const momentFor = async (
  { database }: Context,
  { revision, now, live }: PointInHistory,
  about: { routes: string[]; agent?: string },
): Promise<Moment> => ({
  world: live ?? World.of(revision, (await readSlice(database.db, about, revision)).objects),
  now,
})
