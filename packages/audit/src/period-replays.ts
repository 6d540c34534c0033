import type { Ability } from '@toolplane/api'
import {
  type Change,
  describeRef,
  everyUser,
  isGroup,
  MultiMap,
  refOf,
  routeKeyOf,
  type Stored,
  type StoredKind,
  subjectsOf,
} from '@toolplane/model'
import { groupBy } from 'es-toolkit'
import { isInert } from './inert.ts'
import { idOf } from './route-access.ts'

interface Dated {
  revision: number
  time: number
  /** For a misdated revision: what it gives counts from `time`, and what it takes away counts until this. */
  latest?: number
}

export interface DatedChanges extends Dated {
  changes: Omit<Change, 'before'>[]
}

interface DatedMove extends Dated {
  team: string
  joined: string[]
  departed: string[]
}

/** The objects at a period's start, and what follows within it: `moves` for Teams, and `steps` for all else. */
export interface Period {
  objects: Stored[]
  steps: DatedChanges[]
  moves: DatedMove[]
  from: number
  to: number
  may?: Ability
}

/** A period with all left out that one question does not need. Its steps are in order, and some are empty. */
export interface Replay {
  objects: Stored[]
  steps: Iterable<DatedChanges>
}

export const versionsIn = ({ objects, steps }: Period, kind: StoredKind): Stored[] =>
  [...objects, ...steps.flatMap(({ changes }) => changes.flatMap(({ after }) => after ?? []))].filter(
    (version) => version.kind === kind,
  )

/** By team, whoever was in it at some time. */
export function everMembers({ objects, moves }: Period): MultiMap<string> {
  const members = new MultiMap<string>()
  for (const team of objects.filter(({ kind }) => kind === 'Team'))
    for (const member of subjectsOf(team)) members.add(team.name, member)
  for (const { team, joined } of moves) for (const member of joined) members.add(team, member)
  return members
}

const teamOf = (name: string, members: Iterable<string>) =>
  ({ kind: 'Team', namespace: '', name, spec: { members: [...members] } }) as Stored

const naming = (object: Stored, subjects: string[]) =>
  ({ ...object, spec: object.spec && { ...object.spec, subjects } }) as Stored

/** Has each object as `view` shows it, and drops the changes that then change nothing. */
function seenThrough(
  given: Stored[],
  steps: DatedChanges[],
  view: (object: Stored) => Stored | undefined,
): Replay {
  const objects = given.flatMap((object) => view(object) ?? [])
  function* stepsThatMatter(): Generator<DatedChanges> {
    const current = new Map<string, Stored | undefined>(objects.map((one) => [describeRef(one), one]))
    for (const step of steps.toSorted((one, other) => one.revision - other.revision)) {
      const changes = step.changes.flatMap((change) => {
        const [id, after] = [describeRef(change), change.after && view(change.after)]
        if (isInert(current.get(id), after)) return []
        current.set(id, after)
        return { ...refOf(change), after }
      })
      yield { ...step, changes }
    }
  }
  return { objects, steps: stepsThatMatter() }
}

const standsForMany = (subject: string) => subject === everyUser || subject.startsWith('team:')

/**
 * Enough for a route's tools and notes, which no one caller changes. A Team has all its groups throughout, and all its
 * members where a note on requests would name them.
 */
export function replayInOutline(period: Period, members: MultiMap<string>): Replay {
  const named = new Set(
    versionsIn(period, 'RequestPolicy')
      .flatMap(subjectsOf)
      .map((one) => idOf('team', one)),
  )
  const teams = Array.from(members.keys(), (name) =>
    teamOf(name, named.has(name) ? members.get(name) : [...members.get(name)].filter(isGroup)),
  )
  const others = period.objects.filter(({ kind }) => kind !== 'Team')
  return seenThrough([...others, ...teams], period.steps, (object) => {
    if (object.kind === 'Block') return undefined
    if (object.kind !== 'ToolGrant') return object
    // The first stays, so that the grant still names someone.
    const kept = subjectsOf(object).filter((one, at) => at === 0 || standsForMany(one) || isGroup(one))
    return naming(object, kept)
  })
}

/** The steps, with those moves made into changes that concern these subjects. */
function withMoves({ steps, moves }: Period, teams: Stored[], subjects: Set<string>): DatedChanges[] {
  const members = new MultiMap<string>()
  for (const team of teams) for (const member of subjectsOf(team)) members.add(team.name, member)
  const isOurs = (subject: string) => subjects.has(subject)
  const moved = moves
    .filter(({ joined, departed }) => joined.some(isOurs) || departed.some(isOurs))
    .sort((one, other) => one.revision - other.revision)
    .map(({ team, joined, departed, ...dated }): DatedChanges => {
      for (const member of departed) members.delete(team, member)
      for (const member of joined.filter(isOurs)) members.add(team, member)
      const after = teamOf(team, members.get(team))
      return { ...dated, changes: [{ ...refOf(after), after }] }
    })
  // A revision's changes are one step, or a state would be seen that never was.
  return Object.values(groupBy([...steps, ...moved], ({ revision }) => revision)).map((parts) => ({
    ...(parts[0] as Dated),
    changes: parts.flatMap(({ changes }) => changes),
  }))
}

/** All that bears on these subjects. On an uncatalogued route others' grants do too, since they stand in for its tools. */
export function replayFor(period: Period, subjects: Set<string>, uncatalogued: Set<string>): Replay {
  const objects = period.objects.map((object) =>
    object.kind === 'Team'
      ? teamOf(
          object.name,
          subjectsOf(object).filter((one) => subjects.has(one)),
        )
      : object,
  )
  const teams = objects.filter(({ kind }) => kind === 'Team')
  return seenThrough(objects, withMoves(period, teams, subjects), (object) => {
    if (object.kind !== 'Block' && object.kind !== 'ToolGrant') return object
    const kept = subjectsOf(object).filter((one) => subjects.has(one) || standsForMany(one))
    return kept.length > 0 || uncatalogued.has(routeKeyOf(object) ?? '') ? naming(object, kept) : undefined
  })
}
