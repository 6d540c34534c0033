import type { Question as AccessQuestion } from '@toolplane/fga/access-checks'
import {
  type CheckRequest,
  credentialsOf,
  issuersIn,
  type RouteContext,
  type Struct,
} from '@toolplane/gateway-protocol'
import {
  agentObject,
  anonymousCaller,
  type Caller,
  callerFromClaims,
  mcpObject,
  pathOfAudience,
  readToken,
  serverPath,
  subjectObject,
  type TokenProblem,
} from '@toolplane/model'

export interface Question extends AccessQuestion {
  /** The caller waits for the catalog to take the upstream's list. */
  refresh?: true
}

/** Whether a Toolset at this path holds the route. */
export type IsHeldAt = (path: string) => boolean

function readClaims(claims: Struct, route: RouteContext, isHeldAt: IsHeldAt): Caller | TokenProblem {
  const { tokens, server } = route
  if (!tokens) return callerFromClaims(claims, route)
  return readToken(claims, issuersIn(tokens, route), (audience) => {
    const path = pathOfAudience(audience, tokens.publicUrl)
    return !!path && (path === serverPath(server) || path === tokens.path || isHeldAt(path))
  })
}

export function readCaller(
  { metadata }: CheckRequest,
  route: RouteContext,
  isHeldAt: IsHeldAt,
): Caller | TokenProblem {
  if (route.auth === 'none') return anonymousCaller
  const credentials = credentialsOf(metadata)
  if (typeof credentials === 'object') return readClaims(credentials, route, isHeldAt)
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
