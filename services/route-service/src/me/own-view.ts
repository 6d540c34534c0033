import type { AccessRow, Via } from '@toolplane/api'
import { entriesOf, type Moment, RouteAccess, routesLeadingTo, toolsMatching } from '@toolplane/audit'
import {
  compileEntries,
  identitiesOf,
  type Party,
  policiesOpenTo,
  type RequestPolicy,
  routeKeyOf,
  splitKey,
  wholeRouteEntry,
} from '@toolplane/model'
import { memoize, sortBy, union } from 'es-toolkit'
import { identityMismatch } from '../access/identity-mismatch.ts'
import type { Context } from '../context.ts'
import type { Principal } from '../http/authenticate.ts'
import type { Rights } from '../http/rights.ts'
import { partyOf } from '../requests/parties.ts'

export interface OwnRoute {
  access: RouteAccess
  policies: RequestPolicy[]
}

/** What the sender may know with no role: the routes on which they have a grant, or may ask for one. */
export class OwnView {
  readonly party: Party
  readonly moment: Moment
  readonly #context: Context
  readonly #rights: Rights

  /** It holds only until the next revision, so it must not be kept across a wait. */
  constructor(context: Context, { principal, rights }: { principal: Principal; rights: Rights }) {
    this.party = partyOf(principal)
    this.moment = { world: context.follower.world, now: Date.now() }
    this.#context = context
    this.#rights = rights
  }

  /** Otherwise whatever a gateway's callers have under this name may be someone else's. */
  readonly isKnownAt = memoize((gateway: string): boolean => {
    const { served } = this.moment.world.gateway(gateway)
    return !!served && !identityMismatch(this.#context.settings, served, this.party.subject)
  })

  /** `toAsk` keeps a route whose gateway knows them otherwise, since the refusal of a request names the remedy. */
  route(key: string, toAsk = false): OwnRoute | undefined {
    const access = new RouteAccess(this.moment, key)
    if (!access.route || !(toAsk || this.isKnownAt(access.route.gateway.key))) return undefined
    const policies = access.open ? [] : policiesOpenTo(this.moment.world.objects, key, this.party)
    return policies.length > 0 || access.standing(this.party) ? { access, policies } : undefined
  }

  #requestable(): string[] {
    const { objects } = this.moment.world
    return [...identitiesOf(objects, this.party.subject, this.party.groups)].flatMap((identity) =>
      Array.from(objects.naming('RequestPolicy', identity), (policy) => routeKeyOf(policy) ?? ''),
    )
  }

  /** In order, and each worked out only when it is reached. */
  *routes({ from = '', only, requestable }: { from?: string; only?: string; requestable?: boolean }) {
    const leads = () =>
      union(requestable ? [] : [...routesLeadingTo(this.moment.world, this.party)], this.#requestable())
    for (const key of (only ? [only] : leads()).filter((key) => key >= from).sort()) {
      const own = this.route(key, requestable)
      if (own) yield own
    }
  }

  rows({ access }: OwnRoute): AccessRow[] {
    const held = access.standing(this.party)
    if (!held) return []
    const { known } = toolsMatching(access, [wholeRouteEntry])
    const { standIns } = toolsMatching(access, entriesOf(held.own))
    const rows = [...access.rows(this.party, union(known, standIns)), ...access.contentRows(this.party)]
    return sortBy(rows, ['tool']).map((row) => ({ ...row, via: this.shown(access.key, row.via) }))
  }

  requestableTools({ access, policies }: OwnRoute): string[] {
    if (policies.length === 0) return []
    const { known, standIns } = toolsMatching(
      access,
      policies.flatMap(({ spec }) => spec.tools),
    )
    return union(known, standIns)
  }

  /** With no tool, whether they may ask for any. */
  mayAskFor({ access, policies }: OwnRoute, tool?: string): boolean {
    if (tool === undefined) return policies.length > 0
    const matching = compileEntries(policies.flatMap(({ spec }) => spec.tools))
    return matching(tool).length > 0 && access.exposure(tool).state === 'exposed'
  }

  /** A grant's name may tell whom else it is for. */
  shown(route: string, via: Via[]): Via[] {
    if (this.#rights.can('viewer', splitKey(route).namespace)) return via
    return via.map((one) => ({ ...one, grant: one.grant.split(' ')[0] ?? '' }))
  }
}
