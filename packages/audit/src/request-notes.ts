import type { Note } from '@toolplane/api'
import { describeRef, entriesBeyond, requestPoliciesOf, someOf } from '@toolplane/model'
import { uniq } from 'es-toolkit'
import { describeTerms } from './request-gains.ts'
import { expand, type RouteAccess } from './route-access.ts'

/** Who could come to have a route's tools, or one of them, without anyone writing a grant. */
export function requestNotes({ key, route, moment: { world } }: RouteAccess, tool?: string): Note[] {
  const who = (holders: string[]) => someOf(uniq(holders.flatMap((one) => expand(world, one)))) || 'no one'
  return (route ? requestPoliciesOf(world.objects, key) : [])
    .filter(({ spec }) => tool === undefined || entriesBeyond(spec.tools, [tool]).length === 0)
    .map((policy) => {
      const { requesters, approvers } = policy.spec
      const approval = approvers ? `which ${who(approvers)} may approve` : "with no one's approval"
      const message = `by ${describeRef(policy)}, ${who(requesters)} may ask for ${describeTerms(policy.spec)} on ${key}, ${approval}`
      return { code: 'requestable', message }
    })
}
