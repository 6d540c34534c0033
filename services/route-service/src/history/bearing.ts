// Which changes bear on a route or a subject, where that takes more than an index to tell.
import { type Moment, sourcesOf } from '@toolplane/audit'
import {
  everyUser,
  kindsWhere,
  type Stored,
  subjectListsOf,
  subjectsOf,
  term,
  termsOf,
  World,
} from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import type { ChangeRow } from '@toolplane/store/queries/list-changes'
import type { TeamMove } from '@toolplane/store/queries/team-moves'
import type { Membership } from '@toolplane/store/queries/teams-of-subject'
import { difference, groupBy, isEqual, omit, union, xor } from 'es-toolkit'
import { readSlice } from './point-in-history.ts'

export const termsOfSubject = (subject: string): string[] =>
  [...kindsWhere(({ subjects }) => subjects), 'person' as const].map((by) => term(by, subject))

const besidesSubjects = (object: Stored) => [
  object.expired,
  omit(object.spec ?? {}, subjectListsOf(object).map(([field]) => field) as never[]),
]

/** That someone else joined or left the same object is no change to this subject. */
export function bearsOnSubject({ before, after }: ChangeRow, subject: string): boolean {
  const wanted = new Set(termsOfSubject(subject))
  const [was, is] = [before, after].map(
    (object) => !!object && termsOf(object).some((one) => wanted.has(one)),
  )
  if (!before || !after || !was || !is) return !!(was || is)
  const fields = (object: Stored) => subjectListsOf(object).map(([, list]) => list.includes(subject))
  return !isEqual([fields(before), besidesSubjects(before)], [fields(after), besidesSubjects(after)])
}

/** Counts the revisions in which it joined and left. */
const wasMember = ({ moves }: Membership, revision: number): boolean =>
  moves.includes(revision) || moves.filter((move) => move < revision).length % 2 === 1

/** A change to what names a Team that the subject was in at the time. A tenant knows only granted teams' members. */
export const bearsThroughTeam = (row: ChangeRow, memberships: Membership[], seesAll: boolean): boolean =>
  (seesAll || row.kind === 'ToolGrant') &&
  memberships.some((one) => wasMember(one, row.revision) && bearsOnSubject(row, `team:${one.team}`))

/** Those whom a change to a Team or a Block added or removed, and whose access to the route it could touch. */
function touchedBy(row: ChangeRow, moment: Moment, route: string, seesAll: boolean): string[] {
  const moved = xor(subjectsOf(row.before ?? undefined), subjectsOf(row.after ?? undefined))
  const grantsOf = (subject: string) =>
    sourcesOf(moment, { subject, route }).filter(({ kind }) => kind === 'ToolGrant')
  if (row.kind === 'Team') return grantsOf(`team:${row.name}`).length > 0 ? moved : []
  // Anyone may be in a group, and a tenant must not learn of everyone who is blocked.
  return moved.filter((subject) =>
    grantsOf(subject).some(({ holder, group }) => seesAll || (!group && holder !== everyUser)),
  )
}

const withheld = '(withheld)'

/** A tenant learns what its route's own answers would tell: who came or went, and when. */
function forTenant(row: ChangeRow, touched: string[]): ChangeRow {
  const field = row.kind === 'Team' ? 'members' : 'subjects'
  const isTouched = new Set(touched)
  const cut = (object: Stored | null) =>
    object &&
    ({
      kind: row.kind,
      spec: { [field]: subjectsOf(object).filter((one) => isTouched.has(one)) },
    } as unknown as Stored)
  const name = row.kind === 'Team' ? row.name : withheld
  return { ...row, name, actor: withheld, before: cut(row.before), after: cut(row.after) }
}

function afterMove({ objects }: World, { team, joined, departed }: TeamMove) {
  const ref = { kind: 'Team', namespace: '', name: team } as const
  const members = [...difference(subjectsOf(objects.find(ref)), departed), ...joined]
  return { ...ref, after: { ...ref, spec: { members } } as Stored }
}

/** Keeps a route's own changes, and those to Teams and Blocks that bore on it just before or after. Rows are newest first. */
export async function bearingOnRoute(db: Queries, rows: ChangeRow[], route: string, seesAll: boolean) {
  const shared = rows.filter(({ namespace }) => namespace === '')
  const [newest, oldest] = [shared[0], shared.at(-1)]
  if (!newest || !oldest) return rows
  const from = oldest.revision - 1
  const slice = await readSlice(db, { routes: [route], grantsOnly: true }, from, newest.revision)
  const world = World.of(from, slice.objects)
  const byRevision = <One extends { revision: number }>(all: One[]) =>
    groupBy(all, ({ revision }) => revision)
  const [judged, steps, moves] = [byRevision(shared), byRevision(slice.steps), byRevision(slice.moves ?? [])]
  const touched = new Map<ChangeRow, string[]>()
  function look(revision: number) {
    for (const row of judged[revision] ?? [])
      touched.set(
        row,
        union(touched.get(row) ?? [], touchedBy(row, { world, now: row.time }, route, seesAll)),
      )
  }
  // Keys that are integers come in ascending order.
  for (const revision of Object.keys({ ...judged, ...steps, ...moves }).map(Number)) {
    look(revision)
    const teams = (moves[revision] ?? []).map((move) => afterMove(world, move))
    world.apply(revision, [...(steps[revision]?.[0]?.changes ?? []), ...teams])
    look(revision)
  }
  return rows.flatMap((row) => {
    const subjects = touched.get(row)
    if (subjects?.length === 0) return []
    return subjects && !seesAll ? forTenant(row, subjects) : row
  })
}
