import type { AskForAccess } from '@toolplane/api'
import { describeTerms } from '@toolplane/audit'
import {
  type AccessRequest,
  allowsAsking,
  type Edit,
  identitiesOf,
  limits,
  policiesOpenTo,
  type RequestPolicy,
  readToolsetToolName,
  requestsBy,
  someOf,
  splitKey,
  stateOf,
  type World,
} from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { isEqual, partition, pick, uniq, xor } from 'es-toolkit'
import { identityMismatch } from '../access/identity-mismatch.ts'
import type { Context } from '../context.ts'
import type { Principal } from '../http/authenticate.ts'
import { ApiProblem } from '../http/problems.ts'
import { approving, closing, type StatedRequest, storing } from './changes.ts'
import { partyOf, routeOf } from './parties.ts'

const hourMs = 3_600_000

/** A token may hold any id, and the grant is made with no manifest to check. With `*` it would be to everyone. */
const grantee = fields.subject(['user', 'service_account'])

interface Asking extends AskForAccess {
  id: string
  /** Why it does not show a fresh sign-in. */
  signInProblem: ApiProblem | undefined
}

/** Why no request for a route could lead to access now. */
export function routeObstacle(
  { settings }: Context,
  world: World,
  key: string,
  subject: string,
): string | undefined {
  const route = world.route(key)?.served
  if (!route) return `${key} is not served`
  return identityMismatch(settings, route.gateway, subject)
}

function policiesFor(world: World, principal: Principal, asked: AskForAccess): RequestPolicy[] {
  const open = policiesOpenTo(world.objects, asked.route, partyOf(principal))
  const allowing = open.filter(({ spec }) => allowsAsking(spec, asked))
  if (allowing.length > 0) return allowing
  // With nothing open to them, the answer is the same whether or not the route exists.
  const offers = someOf(open.map(({ spec }) => describeTerms(spec))) || 'nothing'
  const more = open.length > 0 ? ', and one request must fit one of these' : ''
  const tools = asked.tools.map((name) => readToolsetToolName(name)?.tool ?? name)
  const hint = open.some(({ spec }) => allowsAsking(spec, { ...asked, tools }))
    ? `; leave out the server's prefix, and ask for ${someOf(tools)}`
    : more
  throw new ApiProblem(403, 'forbidden', `on ${asked.route} you may ask for ${offers}${hint}`)
}

/** Breaking the glass comes first, for someone who can. */
function choose(policies: RequestPolicy[], { caller }: Principal, { breakGlass, signInProblem }: Asking) {
  const isPerson = caller?.type === 'user'
  const [own, judged] = partition(policies, ({ spec }) => !!spec.selfApprove)
  if (breakGlass !== false && own.length > 0 && isPerson && !signInProblem) return own
  if (!breakGlass && judged.length > 0) return judged
  if (breakGlass === false) throw new ApiProblem(403, 'forbidden', 'only a break-glass policy allows this')
  if (own.length === 0) throw new ApiProblem(403, 'forbidden', 'no break-glass policy allows this')
  if (!isPerson) throw new ApiProblem(403, 'forbidden', 'only a person can break the glass')
  throw signInProblem
}

/** `willWait`: whether one more will be open. */
function refuseTooMany(made: AccessRequest[], willWait: boolean, now: number): void {
  const open = made.filter((request) => stateOf(request, now) === 'pending')
  const today = made.filter(({ createdAt }) => Date.parse(createdAt) > now - 24 * hourMs)
  if (willWait && open.length >= limits.openRequestsPerPerson)
    throw new ApiProblem(429, 'too-many-requests', `you have ${open.length} open requests; cancel one first`)
  if (today.length >= limits.requestsPerPersonAndDay)
    throw new ApiProblem(
      429,
      'too-many-requests',
      `you have made ${today.length} requests in 24 hours, which is the most`,
    )
}

/** The namespace's viewers will read these, so the token's other groups are left out. */
function groupsThatCount(
  { objects }: World,
  { actor, caller }: Principal,
  policies: RequestPolicy[],
): string[] {
  const alone = identitiesOf(objects, actor)
  const listed = new Set(policies.flatMap(({ spec }) => spec.requesters.filter((one) => !alone.has(one))))
  return (caller?.groups ?? []).filter((group) =>
    [...identitiesOf(objects, actor, [group])].some((identity) => listed.has(identity)),
  )
}

const pendingAlike = (made: AccessRequest[], { route, tools }: AskForAccess, now: number) =>
  made.find(
    (one) =>
      stateOf(one, now) === 'pending' && routeOf(one) === route && xor(one.spec.tools, tools).length === 0,
  )

/** What else decides whether a request is approved, and by whom. */
const termsOf = ({ spec }: StatedRequest) => pick(spec, ['duration', 'reason', 'groups', 'policies'])

/**
 * The edits that store a request, which comes first, and under selfApprove its grant. One that is pending for the
 * same tools is restated, or on other terms replaced, since an approver must get what they read.
 */
export function asking(
  context: Context,
  world: World,
  principal: Principal,
  asked: Asking,
  now: Date,
): Edit[] {
  if (!grantee.safeParse(principal.actor).success)
    throw new ApiProblem(403, 'forbidden', 'no grant can name you alone by the id in your token')
  const allowing = policiesFor(world, principal, asked)
  const obstacle = routeObstacle(context, world, asked.route, principal.actor)
  if (obstacle) throw new ApiProblem(409, 'not-configured', obstacle)
  const policies = choose(allowing, principal, asked)
  const breakGlass = policies.some(({ spec }) => spec.selfApprove) || undefined
  const { namespace, name: route } = splitKey(asked.route)
  const request: StatedRequest = {
    namespace,
    name: asked.id,
    spec: {
      route,
      tools: uniq(asked.tools),
      duration: asked.duration,
      reason: asked.reason,
      requester: principal.actor,
      displayName: principal.caller?.displayName
        ?.slice(0, limits.subjectLength)
        .replaceAll('\0', '')
        .toWellFormed(),
      groups: groupsThatCount(world, principal, policies),
      policies: policies.map(({ name }) => name),
      state: 'pending',
      lapsesAt: new Date(now.getTime() + limits.requestLapseHours * hourMs).toISOString(),
      breakGlass,
    },
  }
  const made = requestsBy(world.objects, principal.actor)
  const earlier = breakGlass ? undefined : pendingAlike(made, asked, now.getTime())
  if (earlier && isEqual(termsOf(earlier), termsOf(request))) return [storing(earlier)]
  refuseTooMany(made, !breakGlass && !earlier, now.getTime())
  const how = { by: principal.actor, now }
  if (breakGlass) return approving(request, how)
  const comment = `replaced by ${asked.id}`
  return [storing(request), ...(earlier ? [closing(earlier, 'cancelled', { ...how, comment })] : [])]
}
