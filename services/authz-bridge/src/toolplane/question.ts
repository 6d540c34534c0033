import type { Question as AccessQuestion } from '@toolplane/fga/access-checks'
import { type CheckRequest, credentialsOf, type RouteContext } from '@toolplane/gateway-protocol'
import {
  agentObject,
  anonymousCaller,
  type Caller,
  callerFromClaims,
  mcpObject,
  subjectObject,
} from '@toolplane/model'

export interface Question extends AccessQuestion {
  /** The caller waits for the catalog to take the upstream's list. */
  refresh?: true
}

export function readCaller({ metadata }: CheckRequest, route: RouteContext): Caller | { problem: string } {
  if (route.auth === 'none') return anonymousCaller
  const credentials = credentialsOf(metadata)
  if (typeof credentials === 'object') return callerFromClaims(credentials, route)
  return credentials && route.auth === 'optional'
    ? anonymousCaller
    : { problem: 'the gateway sent no claims' }
}

/** OpenFGA's names for the route, and for each party that a Block could name. */
export function namesIn({
  server,
  caller,
  agent,
}: Question): [route: string, caller: string, ...others: string[]] {
  const others = agent === undefined ? [] : [agentObject(agent)]
  if (caller.alias) others.push(subjectObject(caller.alias))
  return [mcpObject(server), subjectObject(caller), ...others]
}
