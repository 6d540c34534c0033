import { union } from 'es-toolkit'
import { consoleUrlOf } from '../links/account-link.ts'
import { endOf } from '../resources/read-spec.ts'
import type { ObjectIndex } from '../state/object-index.ts'
import { groupsBehind } from '../state/team-groups.ts'
import { originOf } from './access-request.ts'
import { requestPoliciesOf } from './request-rule.ts'

/** What a bridge needs to point a refused caller to a request, and to mark break-glass. It decides nothing by it. */
export interface IndexedRequests {
  consoleUrl?: string
  /** A team's groups are among the requesters, so only its other members take a question to OpenFGA. */
  offers: { tools: string[]; requesters: string[] }[]
  breakGlass: { id: string; subject: string; tools: string[]; until: number }[]
}

export function indexedRequestsOf(objects: ObjectIndex, route: string): IndexedRequests | undefined {
  const offers = requestPoliciesOf(objects, route).map(({ spec: { tools, requesters } }) => ({
    tools,
    requesters: union(
      requesters,
      requesters.flatMap((subject) => groupsBehind(objects, subject)),
    ),
  }))
  const breakGlass = [...objects.grantsOfRoute(route)].flatMap((grant) => {
    const origin = grant.expired ? undefined : originOf(grant)
    if (!origin?.breakGlass) return []
    const { subjects: [subject = ''] = [], tools = [] } = grant.spec ?? {}
    return { id: origin.id, subject, tools, until: endOf(grant) }
  })
  if (offers.length + breakGlass.length === 0) return undefined
  return { consoleUrl: consoleUrlOf(objects), offers, breakGlass }
}
