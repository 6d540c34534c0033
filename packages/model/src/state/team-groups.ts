import type { Stored } from '../resources/stored.ts'
import { isGroup } from '../subjects.ts'
import { perObject } from '../terms/terms.ts'
import type { ObjectIndex } from './object-index.ts'

// A team may have thousands of members, and be granted thousands of routes.
const groupsAmong = perObject(({ members }: { members: string[] }) => members.filter(isGroup))

/** The groups among a Team's members, as subjects. */
export const groupsOfTeam = (team: Stored | undefined): string[] =>
  team?.kind === 'Team' && team.spec ? groupsAmong(team.spec) : []

/** The groups whose members have what this subject is granted: itself, or those of its team. */
export function groupsBehind(objects: ObjectIndex, subject: string): string[] {
  if (subject.startsWith('team:')) return groupsOfTeam(objects.get('Team', subject.slice('team:'.length)))
  return isGroup(subject) ? [subject] : []
}
