// Who may ask for what, and who may approve. The API, plans and the bridges' links all go by this.
import { durationSeconds } from '../duration.ts'
import { entriesBeyond } from '../glob.ts'
import type { AccessRequestSpec } from '../resources/requests.ts'
import type { Spec } from '../resources/specs.ts'
import type { Stored } from '../resources/stored.ts'
import type { ObjectIndex } from '../state/object-index.ts'
import { identitiesOf, isBlocked } from '../state/roles.ts'

export type RequestTerms = Spec<'RequestPolicy'>

/** One that is in force. */
export type RequestPolicy = Stored<'RequestPolicy'> & { spec: RequestTerms }

export const requestPoliciesOf = (objects: ObjectIndex, route: string): RequestPolicy[] =>
  [...objects.referring('RequestPolicy', 'route', route)]
    .filter((policy): policy is RequestPolicy => !!policy.spec)
    .sort((one, other) => (one.name < other.name ? -1 : 1))

export interface Party {
  subject: string
  groups?: string[]
}

/** Gives whether a list of requesters or approvers takes the party in. None takes in someone who is blocked. */
export function listsParty(objects: ObjectIndex, { subject, groups }: Party): (listed?: string[]) => boolean {
  const identities = isBlocked(objects, subject) ? new Set() : identitiesOf(objects, subject, groups)
  return (listed = []) => listed.some((one) => identities.has(one))
}

export const policiesOpenTo = (objects: ObjectIndex, route: string, party: Party): RequestPolicy[] => {
  const lists = listsParty(objects, party)
  return requestPoliciesOf(objects, route).filter(({ spec }) => lists(spec.requesters))
}

export type Asked = Pick<AccessRequestSpec, 'tools' | 'duration'>

export const allowsAsking = (terms: RequestTerms, { tools, duration }: Asked): boolean =>
  durationSeconds(duration) <= durationSeconds(terms.maxDuration) &&
  entriesBeyond(terms.tools, tools).length === 0
