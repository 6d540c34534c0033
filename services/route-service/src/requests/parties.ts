import {
  type AccessRequest,
  agentClientKeys,
  allowsAsking,
  listsParty,
  type Party,
  policiesOpenTo,
  type RequestPolicy,
  requestPoliciesOf,
  routeKeyOf,
  type World,
} from '@toolplane/model'
import type { Principal } from '../http/authenticate.ts'
import { ApiProblem } from '../http/problems.ts'

export const partyOf = ({ actor, caller }: Principal): Party => ({ subject: actor, groups: caller?.groups })

export const routeOf = (request: AccessRequest): string => routeKeyOf(request) ?? ''

/** By the policies, since a gateway that is out of service for a while resolves to nothing. */
const isAgentClient = ({ objects }: World, client: string): boolean =>
  [...objects.all('GatewayDefaults'), ...objects.all('GatewayPolicy')].some(({ spec, lastValid }) =>
    Object.hasOwn(spec?.agentClients ?? lastValid?.agentClients ?? {}, client),
  )

/** An agent that holds someone's token must not raise its own limits, nor judge in their name. */
export function refuseAgents(world: World, { caller, claims }: Principal): void {
  // Someone else acts for its subject (RFC 8693).
  const delegated = claims?.act !== undefined
  if (!caller || delegated || agentClientKeys(caller).some((key) => isAgentClient(world, key)))
    throw new ApiProblem(
      403,
      'forbidden',
      "requests take a caller's own token, and not an agent's or a service's",
    )
}

/** The policies by which it could be approved now. Its requester's groups are those of when they asked. */
export function policiesAllowing({ objects }: World, request: AccessRequest): RequestPolicy[] {
  const { requester: subject, groups } = request.spec
  return policiesOpenTo(objects, routeOf(request), { subject, groups }).filter(
    ({ spec }) => spec.approvers && allowsAsking(spec, request.spec),
  )
}

/** Gives whether the sender is an approver of a request: by a policy that allowed it then, or that does now. */
export function judgedBy(world: World, principal: Principal): (request: AccessRequest) => boolean {
  if (principal.caller?.type !== 'user') return () => false
  const lists = listsParty(world.objects, partyOf(principal))
  return (request) => {
    const { requester, policies, breakGlass, state } = request.spec
    if (requester === principal.actor || breakGlass) return false
    const theirs = requestPoliciesOf(world.objects, routeOf(request)).filter(({ spec }) =>
      lists(spec.approvers),
    )
    return (
      theirs.some(({ name }) => policies.includes(name)) ||
      (state === 'pending' && policiesAllowing(world, request).some((policy) => theirs.includes(policy)))
    )
  }
}
