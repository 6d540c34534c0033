import type { HealthCheck } from '@toolplane/api'
import { failed } from '@toolplane/api/health-checks'
import { expand, notesOn, RouteAccess, toolsMatching } from '@toolplane/audit'
import {
  compileEntries,
  describeRef,
  limits,
  type RequestTerms,
  routeKeyOf,
  type Steps,
  type Stored,
  someOf,
  toolEntriesOf,
  toolListsOf,
} from '@toolplane/model'
import type { Context } from '../context.ts'
import { consoleSignsIn } from '../requests/fresh-sign-in.ts'

type Faults = Generator<[detail: string, remedy: string]>

/** False while the route's tools are not all known. */
function servesNone(access: RouteAccess, entries: string[]): boolean {
  const { known, standIns } = toolsMatching(access, entries)
  return known.length + standIns.length === 0
}

const toolsRemedy = ({ key }: RouteAccess) =>
  `Correct its tools; \`toolplane tools ${key}\` lists the route's.`

function* requestFaults({ settings }: Context, access: RouteAccess, spec: RequestTerms): Faults {
  const { tools, requesters, approvers = [], selfApprove } = spec
  const unserved = notesOn(access).find(({ code }) => code === 'route-not-served')
  if (unserved) return yield [unserved.message, 'Correct its route, or delete it.']
  if (servesNone(access, tools))
    yield [`${access.key} serves no tool that matches ${someOf(tools)}`, toolsRemedy(access)]
  const anyone = (holders: string[], fits: (subject: string) => boolean = () => true) =>
    holders.some((holder) =>
      expand(access.moment.world, holder).some((one) => fits(one) && !access.blocked(one)),
    )
  const teamRemedy = 'Create the team or add people to it, or name others.'
  if (!anyone(requesters)) yield [`no one in ${someOf(requesters)} can ask`, teamRemedy]
  if (!selfApprove && !anyone(approvers, access.admits))
    yield [`no one in ${someOf(approvers)} can approve`, teamRemedy]
  if (selfApprove && !consoleSignsIn(settings))
    yield [
      'no one can break the glass, since the console signs no one in',
      'Set TOOLPLANE_CONSOLE_CLIENT_ID, or give it approvers.',
    ]
}

function* limitFaults(access: RouteAccess, policy: Stored): Faults {
  for (const [path, entries = []] of toolListsOf(policy)) {
    const matching = compileEntries(entries)
    // A limit on a hidden tool is there for the day that it is shown.
    const isKnown = access.catalog()?.some((name) => matching(name).length > 0) ?? true
    if (entries.length > 0 && !isKnown && servesNone(access, entries))
      yield [`${path} (${someOf(entries)}) matches no known tool, so it limits nothing`, toolsRemedy(access)]
  }
}

/** The RequestPolicies and rate limits of these routes that can have no effect. Those that work get no line. */
export function* checkPolicies(context: Context, wanted: (route: string) => boolean): Steps<HealthCheck[]> {
  const { world } = context.follower
  const checks: HealthCheck[] = []
  for (const policy of [...world.objects.all('RequestPolicy'), ...world.objects.all('RoutePolicy')]) {
    const route = routeKeyOf(policy)
    if (!route || !policy.spec || !wanted(route) || toolEntriesOf(policy).length === 0) continue
    const access = new RouteAccess({ world, now: Date.now() }, route, 'approve')
    const faults =
      policy.kind === 'RequestPolicy'
        ? requestFaults(context, access, policy.spec)
        : limitFaults(access, policy)
    for (const [detail, remedy] of faults)
      checks.push({ ...failed(describeRef(policy), detail, remedy), aside: true })
    if (checks.length >= limits.problemsPerAnswer) break
    yield
  }
  return checks
}
