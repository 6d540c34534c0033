import { MultiMap } from '../multi-map.ts'
import type { Relation } from '../resources/descriptor.ts'
import { routeKeyOf, subjectsOf } from '../resources/read-spec.ts'
import { keyOf, type ObjectRef, type Stored, type StoredKind, splitKey } from '../resources/stored.ts'
import { kindsWhere, traitsOf } from '../resources/traits.ts'

export type Link = Relation | 'subject'

type Stated = Exclude<Relation, 'route'>

export function targetsOf(object: Stored, relation: Stated): string[] {
  const targets = traitsOf(object.kind).references?.[relation]?.(object) ?? []
  return typeof targets === 'string' ? [targets] : targets
}

/** Visits all that an object refers to. The index, history's terms and the loading of the past follow from this. */
export function eachReference(object: Stored, visit: (link: Link, target: string) => void): void {
  const { onRoute, references } = traitsOf(object.kind)
  for (const subject of subjectsOf(object)) visit('subject', subject)
  const route = onRoute && routeKeyOf(object)
  if (route) visit('route', route)
  for (const relation in references)
    for (const target of targetsOf(object, relation as Stated)) visit(relation as Stated, target)
}

/** A way to look objects up in history. Postgres stores these texts, so they must not change. */
export const term = (by: Relation | StoredKind, target: string): string => `${by} ${target}`

/** An object's kind, and every other term that finds it. A subject's term starts with the kind. */
export function termsOf(object: Stored): string[] {
  const found: string[] = [object.kind]
  eachReference(object, (link, target) => found.push(term(link === 'subject' ? object.kind : link, target)))
  if (traitsOf(object.kind).defines === 'route') found.push(term('route', keyOf(object)))
  return found
}

/** Objects to read: those that have any of the terms, and those named. */
export interface Wanted {
  terms?: string[]
  refs?: ObjectRef[]
}

/** What else decides what some routes' parts give: the teams, gateways and servers they name, and rivals for their ids. */
export function dependenciesOf(parts: Stored[]): Wanted {
  const terms = new Set<string>()
  const named = new MultiMap<string>()
  for (const part of parts) {
    eachReference(part, (link, target) => {
      if (link === 'claim') terms.add(term(link, target))
      else if (link === 'subject') {
        if (target.startsWith('team:')) named.add('team', target.slice('team:'.length))
      } else if (link !== 'route') named.add(link, target)
    })
  }
  const refs = kindsWhere(({ global }) => !global).flatMap((kind) =>
    Array.from(named.get(traitsOf(kind).defines ?? ''), (key) => ({ kind, ...splitKey(key) })),
  )
  return { terms: [...terms], refs }
}
