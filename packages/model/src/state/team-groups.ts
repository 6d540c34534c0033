import type { Stored } from '../resources/stored.ts'
import { isGroup } from '../subjects.ts'
import type { ObjectIndex } from './object-index.ts'

// A team may have thousands of members, and be granted thousands of routes.
const known = new WeakMap<object, string[]>()

/** The groups among a Team's members, as subjects. */
export function groupsOfTeam(team: Stored | undefined): string[] {
  if (team?.kind !== 'Team' || !team.spec) return []
  const groups = known.get(team.spec) ?? team.spec.members.filter(isGroup)
  known.set(team.spec, groups)
  return groups
}

/** The groups whose members have what this subject is granted: itself, or those of its team. */
export function groupsBehind(objects: ObjectIndex, subject: string): string[] {
  if (subject.startsWith('team:')) return groupsOfTeam(objects.get('Team', subject.slice('team:'.length)))
  return isGroup(subject) ? [subject] : []
}
