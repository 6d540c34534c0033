import type { Caller } from '../caller.ts'
import { type Role, roles } from '../resources/names.ts'
import type { ObjectRef } from '../resources/stored.ts'
import { roleKinds, traitsOf } from '../resources/traits.ts'
import { everyUser, formatSubject, groupSubjects, isAmongEveryUser } from '../subjects.ts'
import type { ObjectIndex } from './object-index.ts'

/** A grant to any of these subjects is a grant to this one. Groups come from a token, so the asker supplies them. */
export function identitiesOf(objects: ObjectIndex, subject: string, groups: string[] = []): Set<string> {
  const inToken = groupSubjects(subject, groups)
  const teams = [subject, ...inToken].flatMap((member) =>
    Array.from(objects.naming('Team', member), ({ name }) => `team:${name}`),
  )
  const everyone = isAmongEveryUser(subject) ? [everyUser] : []
  return new Set([subject, ...teams, ...inToken, ...everyone])
}

export const isBlocked = (objects: ObjectIndex, subject: string): boolean =>
  objects.naming('Block', subject).size > 0

/** Each role includes those before it. */
export const roleCovers = (held: Role | undefined, needed: Role): boolean =>
  held !== undefined && roles.indexOf(held) >= roles.indexOf(needed)

/** The highest role that a caller holds in each namespace. The cluster's is under the empty name. */
export function rolesOf(objects: ObjectIndex, caller: Caller): Map<string, Role> {
  const held = new Map<string, Role>()
  const subject = formatSubject(caller)
  if (isBlocked(objects, subject)) return held
  for (const identity of identitiesOf(objects, subject, caller.groups)) {
    for (const { namespace, spec } of roleKinds.flatMap((kind) => [...objects.naming(kind, identity)])) {
      if (spec && !roleCovers(held.get(namespace), spec.role)) held.set(namespace, spec.role)
    }
  }
  return held
}

/** Whether an object is the whole cluster's, whatever its namespace. */
export const isClusterMatter = ({ kind, namespace }: ObjectRef): boolean =>
  namespace === '' || traitsOf(kind).writer === 'cluster admin'

/** The role that changing an object takes, and where. The cluster is under the empty name. */
export const roleToWrite = (ref: ObjectRef): [role: Role, namespace: string] =>
  isClusterMatter(ref)
    ? ['admin', '']
    : [traitsOf(ref.kind).writer === 'admin' ? 'admin' : 'editor', ref.namespace]
