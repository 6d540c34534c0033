import type { Lookups } from '@toolplane/fga/access-checks'
import { judge, narrowLookup } from '@toolplane/fga/judge'
import { type Answers, checksOf } from '@toolplane/fga/requirements'
import { groupObjects } from '@toolplane/fga/stored-lookups'
import { agentObject, entryObject, limits } from '@toolplane/model'
import { memoize, union } from 'es-toolkit'
import type { ChangedTools } from './changed-tools.ts'
import { grantedGroups } from './granted-groups.ts'
import { namesIn } from './question.ts'
import type { RouteIndex } from './route-index.ts'
import type { Source } from './source.ts'
import type { VerdictCache } from './verdict-cache.ts'

export interface Caches {
  answers: Answers
  verdicts?: VerdictCache
}

export interface Leased extends Caches {
  index: RouteIndex
  revision: number
  /** Whether the syncer still waits for this bridge before it calls a revision enforced. */
  held(): boolean
}

/** The index settles all that it can. OpenFGA is asked only who holds each grant. */
export const leasedSource =
  (lease: Leased, changed: ChangedTools): Source =>
  async (question, actions, deadline) => {
    const { index, answers, revision } = lease
    const { server } = question
    const { tick } = index
    const [mcp, ...parties] = namesIn(question)
    const [caller] = parties
    const agent = question.agent === undefined ? undefined : agentObject(question.agent)
    const route = index.routes.get(mcp)
    const [routeGroups, agentGroups] = grantedGroups(question, index)

    const onRoute = checksOf(caller, groupObjects(routeGroups, question.caller.issuer))
    const wholeRoute = onRoute('caller', mcp)
    const callerEntry = memoize((entry: string) => onRoute('caller', entryObject(server, entry)))
    const agentEntry =
      agent && memoize((entry: string) => checksOf(agent)('caller', entryObject(server, entry)))
    let matchesLeft: number = limits.matchesPerList
    const mayHold = route?.indexed.narrow?.grants.filter(
      ({ holders }) => holders?.some((holder) => parties.includes(holder)) ?? true,
    )
    const narrow = route && mayHold?.length ? narrowLookup(mayHold, route.facts()) : undefined
    const lookups: Lookups = {
      served: !!route && (route.indexed.fingerprint === question.fingerprint || 'stale_config'),
      unblocked: !parties.some((party) => index.blocked.has(party)),
      pinsKnown: true,
      onRoute,
      // Drift scans renew the answers of indexed scopes only, so no other may be kept.
      onAgent:
        agent && index.agents.has(agent)
          ? checksOf(caller, groupObjects(agentGroups, question.caller.issuer))
          : undefined,
      tool(name) {
        if (matchesLeft < 0) return 'tool_filtered'
        const links = route?.links(name)
        if (!links) return route?.exposure(name).state === 'filtered' ? 'tool_filtered' : 'tool_not_approved'
        if (changed.on(server)?.has(name)) return 'tool_not_approved'
        matchesLeft -= links.people.length + links.agents.length
        return {
          caller: [wholeRoute, ...links.people.map(callerEntry)],
          agent: agentEntry ? links.agents.map(agentEntry) : [],
        }
      },
      narrow:
        narrow &&
        ((action) => {
          const found = narrow(action)
          matchesLeft -= found.grants.length
          return found
        }),
    }
    const ask = judge(question, lookups, actions)
    if (matchesLeft < 0) return { reasons: actions.map(() => 'too_many_matches'), groups: [], revision }
    const { reasons, bounds } = await ask({
      known: answers.known,
      ask: (checks) => deadline.within(() => answers.ask(checks)),
    })

    // Pushes are acknowledged without waiting for decisions, so this one must not outlive what it read.
    if (!lease.held() || index.touchedSince(tick, mcp, ...parties)) return undefined
    return {
      reasons,
      bounds,
      groups: union(routeGroups, agentGroups),
      revision,
      pins: route?.pins(),
      promptPins: route?.promptPins(),
      apps: route?.indexed.apps,
    }
  }
