import { type Moment, RouteAccess, routesLeadingTo } from '@toolplane/audit'
import type { DefinitionReader } from '@toolplane/events/definitions'
import {
  type Effect,
  formatSubject,
  identitiesOf,
  isBlocked,
  limits,
  linkOf,
  MultiMap,
  type ResolvedToolset,
  shortHash,
  type World,
} from '@toolplane/model'
import { LRUCache } from 'lru-cache'
import type { Visitor } from '../identity/visitor.ts'
import { grantsKey, type Share, shareOf, unlinkedShare } from './share.ts'

/** What a Toolset has for one visitor. */
export interface Offer {
  blocked: boolean
  /** One for each member on which the visitor has a grant, by the route's name. */
  shares: Share[]
  /** Differs when the visitor's lists may differ. Those who are offered the same have the same. */
  digest: string
  /** When the first of its grants ends. */
  until: number
  /** It depends only on objects that name these subjects, on these routes, and on its Toolset and gateway. */
  subjects: Set<string>
  routes: Set<string>
}

/** Works out offers from one world, by the access rule. The cost follows a visitor's grants, not the number of routes. */
export class Offers {
  readonly #read: DefinitionReader
  readonly #idsByRoute = new MultiMap<string>()
  readonly #shares = new LRUCache<string, Share>({
    max: limits.cachedShares,
    dispose: ({ member }, id) => this.#idsByRoute.delete(member.key, id),
  })
  readonly #offers = new LRUCache<string, Offer>({ max: limits.cachedOffers })
  readonly #accesses = new Map<string, RouteAccess>()
  #moment: Moment

  constructor(
    readonly world: World,
    read: DefinitionReader,
  ) {
    this.#read = read
    this.#moment = { world, now: Date.now() }
  }

  note({ routes }: Pick<Effect, 'routes'>): void {
    for (const key of routes) for (const id of [...this.#idsByRoute.get(key)]) this.#shares.delete(id)
    this.#offers.clear()
    this.#renewMoment()
  }

  of(toolset: ResolvedToolset, visitor: Visitor): Offer {
    const key = `${toolset.key} ${visitor.key}`
    let offer = this.#offers.get(key) ?? this.#workOut(toolset, visitor)
    if (offer.until <= Date.now()) {
      this.#renewMoment()
      offer = this.#workOut(toolset, visitor)
    }
    this.#offers.set(key, offer)
    return offer
  }

  #renewMoment(): void {
    this.#moment = { world: this.world, now: Date.now() }
    this.#accesses.clear()
  }

  #workOut(toolset: ResolvedToolset, visitor: Visitor): Offer {
    const { world } = this
    const { subject, groups, agent, caller } = visitor
    const open = toolset.gateway.access.auth.mode === 'none'
    const parties = [
      ...(open ? [] : [subject]),
      ...(caller.alias ? [formatSubject(caller.alias)] : []),
      ...(agent === undefined ? [] : [`agent:${agent}`]),
    ]
    const blocked = parties.some((party) => isBlocked(world.objects, party))
    const routes = routesLeadingTo(world, visitor, open ? [toolset.gateway.key] : [])
    const shares: Share[] = []
    let until = Infinity
    for (const key of blocked ? [] : [...routes].sort()) {
      const route = world.route(key)?.served
      if (!route || !toolset.holds(route)) continue
      const access = this.#accesses.get(key) ?? new RouteAccess(this.#moment, key)
      this.#accesses.set(key, access)
      const held = access.standing(visitor)
      const unlinked = route.config.oauth && !linkOf(world, route, subject)
      if (!held || (unlinked && caller.type !== 'user')) continue
      for (const { expiresAt } of [...held.own, ...held.use, ...(held.agents ?? [])])
        if (expiresAt) until = Math.min(until, Date.parse(expiresAt))
      const id = `${key} ${unlinked ? 'unlinked' : grantsKey(held, visitor)}`
      const share =
        this.#shares.get(id) ??
        (unlinked ? unlinkedShare(route) : shareOf(route, access, held, visitor, this.#read))
      this.#shares.set(id, share)
      this.#idsByRoute.add(key, id)
      shares.push(share)
    }
    return {
      blocked,
      shares,
      digest: shortHash(`${toolset.search}${shares.map(({ digest }) => digest).join('')}`),
      until,
      subjects: new Set([...identitiesOf(world.objects, subject, groups), ...parties]),
      routes,
    }
  }
}
