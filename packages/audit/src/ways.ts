import { atOnce, type Change, type Steps, type Stored, type StoredKind, traitsOf } from '@toolplane/model'
import { isEqual, isSubset, union } from 'es-toolkit'
import { isInert } from './inert.ts'

/** The lists in which a further item only adds to what the object does. */
const lists = new Set(['subjects', 'members', 'tools', 'prompts', 'resources'])

/** Whether one version of an object lists no more than another, and is otherwise the same. */
function isWithin(narrow?: Stored, wide?: Stored): boolean {
  if (!narrow?.spec) return true
  if (!wide?.spec || wide.expired) return false
  const [few, many]: [Record<string, unknown>, Record<string, unknown>] = [
    { ...narrow.spec },
    { ...wide.spec },
  ]
  return union(Object.keys(few), Object.keys(many)).every((field) => {
    const [some, all] = [few[field], many[field]]
    if (lists.has(field) && Array.isArray(some) && Array.isArray(all)) return isSubset(all, some)
    return field === 'reason' || isEqual(some, all)
  })
}

function givesNothing(kind: StoredKind, from?: Stored, to?: Stored): boolean {
  const { gives, defines, restricts } = traitsOf(kind)
  if (restricts === 'everything') return isWithin(from, to)
  return gives || defines === 'team' ? isWithin(to, from) : isInert(from, to)
}

/** Whether anyone may gain, and whether anyone may lose. False is certain, so a Block or a revocation looks for no gains. */
export interface Ways {
  gained: boolean
  lost: boolean
}

export function* waysInSteps(changes: Change[]): Steps<Ways> {
  const ways = { gained: false, lost: false }
  for (const { kind, before, after } of changes) {
    ways.gained ||= !givesNothing(kind, before, after)
    ways.lost ||= !givesNothing(kind, after, before)
    yield
  }
  return ways
}

export const waysOf = (changes: Change[]) => atOnce(waysInSteps(changes))
