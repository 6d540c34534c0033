import {
  durationSeconds,
  entriesBeyond,
  keyOf,
  matchingCost,
  type RequestPolicy,
  type RequestTerms,
  requestPoliciesOf,
  routeKeyOf,
  someOf,
} from '@toolplane/model'
import { difference, uniq } from 'es-toolkit'
import type { Sides } from './access-change.ts'
import type { Afford, Reach } from './reach.ts'
import type { RouteAccess } from './route-access.ts'
import { admitsMoreNames } from './unlisted-gains.ts'

export const describeTerms = ({ tools, maxDuration }: RequestTerms): string =>
  `${someOf(tools.map((entry) => `"${entry}"`))} for up to ${maxDuration}`

const isWider = (was: RequestTerms, is: RequestTerms): boolean =>
  !!is.selfApprove !== !!was.selfApprove ||
  durationSeconds(is.maxDuration) > durationSeconds(was.maxDuration) ||
  entriesBeyond(was.tools, is.tools).length > 0

const exposesMore = ([before, after]: Sides): boolean =>
  admitsMoreNames(before, after) ||
  (!!after.route?.pinTools &&
    after
      .tools()
      .some((tool) => after.exposure(tool).state === 'exposed' && before.exposure(tool).state !== 'exposed'))

/** The policy as it was, if it let anyone ask for something on this route. */
function earlier({ key, route, moment }: RouteAccess, policy: RequestPolicy): RequestTerms | undefined {
  const was = moment.world.objects.get('RequestPolicy', keyOf(policy))
  return route && routeKeyOf(was) === key ? was?.spec : undefined
}

/** Who can newly ask for tools of one route, or approve that. */
export function* requestGains(sides: Sides, reach: Reach, afford: Afford): Generator<string> {
  const [before, after] = sides
  const { objects } = after.moment.world
  const policies = after.route && !after.open ? requestPoliciesOf(objects, after.key) : []
  const opened = policies.length > 0 && reach.edited.has(after.key) && exposesMore(sides)
  const isIn = ({ moment }: RouteAccess, holder: string, member: string) =>
    [...moment.world.objects.naming('Team', member)].some(({ name }) => holder === `team:${name}`)
  const joined = (holder: string) =>
    [...reach.moved.get(holder)].filter((one) => isIn(after, holder, one) && !isIn(before, holder, one))
  for (const policy of policies) {
    const [was, is] = [earlier(before, policy), policy.spec]
    if (!afford(1 + matchingCost(was?.tools ?? [], is.tools))) return
    const forAll = !was || opened || (was !== is && isWider(was, is))
    const gainers = (field: 'requesters' | 'approvers') => {
      const listed = is[field] ?? []
      return forAll ? listed : uniq([...difference(listed, was[field] ?? []), ...listed.flatMap(joined)])
    }
    const [askers, judges] = [gainers('requesters'), gainers('approvers')]
    const what = describeTerms(is)
    const ability = is.approvers
      ? `ask for ${what}, which ${someOf(is.approvers)} may approve`
      : `take ${what} with no one's approval`
    if (askers.length > 0) yield `on ${after.key}, ${someOf(askers)} will be able to ${ability}`
    if (judges.length > 0)
      yield `on ${after.key}, ${someOf(judges)} will be able to approve ${what} when ${someOf(is.requesters)} ask`
  }
}
