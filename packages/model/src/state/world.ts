import type { CatalogContent, CatalogTool } from '../resources/catalog.ts'
import { routeKeyOf } from '../resources/read-spec.ts'
import { type Change, keyOf, refOf, type Stored, splitKey } from '../resources/stored.ts'
import { traitsOf } from '../resources/traits.ts'
import { tableDigest } from '../routing/fingerprint.ts'
import { type Resolution, type ResolvedGateway, resolveGateway } from '../routing/resolve-gateway.ts'
import { type ResolvedRoute, resolveRoute } from '../routing/resolve-route.ts'
import { type ResolvedToolset, resolveToolset } from '../routing/resolve-toolset.ts'
import type { RouteTable } from '../routing/route-table.ts'
import { atOnce, type Steps } from '../steps.ts'
import { LayeredMap } from './layers.ts'
import { ObjectIndex } from './object-index.ts'
import { isClusterMatter } from './roles.ts'
import { targetsOf } from './terms.ts'

/** What a revision may have changed downstream. */
export interface Effect {
  changes: Change[]
  /** Keys of the routes whose resolution, grants or catalog may differ. */
  routes: Set<string>
  /** The server ids that those routes had before, and have now. */
  serverIds: Set<string>
  /** Keys of the gateways whose route table may differ. */
  gateways: Set<string>
}

export type RouteState = Resolution<ResolvedRoute> & {
  /** The revision since which the route has had this fingerprint. */
  since: number
  /** The revision since which it has been on this gateway, and so has had this URL. */
  servedSince: number
}

const creationOf = (after: Stored): Change => {
  const { kind, namespace, name } = after
  return { kind, namespace, name, after }
}

/** Every object at one revision, with routes and gateways resolved. It moves on by whole revisions. */
export class World {
  readonly objects: ObjectIndex
  revision: number
  readonly #routes: LayeredMap<RouteState>
  readonly #served: LayeredMap<ResolvedRoute>
  readonly #gateways: LayeredMap<Resolution<ResolvedGateway>>
  readonly #changedAt = new Map<string, number>()
  readonly #tables = new Map<string, { table: RouteTable; digest: string }>()

  /** With a base it is a fork, to try changes on. That copies nothing, and holds only until the base moves. */
  constructor(base?: World) {
    this.objects = new ObjectIndex(base?.objects)
    this.revision = base?.revision ?? 0
    this.#routes = new LayeredMap(base ? base.#routes : undefined)
    this.#served = new LayeredMap(base ? base.#served : undefined)
    this.#gateways = new LayeredMap(base ? base.#gateways : undefined)
  }

  static of(revision: number, objects: Stored[]): World {
    const world = new World()
    world.replace(revision, objects)
    return world
  }

  /** Unlike a fork, it holds when this one moves. It is of the revision at which its first step runs. */
  *copy(): Steps<World> {
    const copy = new World()
    copy.revision = this.revision
    copy.#routes.setAll(this.#routes)
    copy.#served.setAll(this.#served)
    copy.#gateways.setAll(this.#gateways)
    for (const [namespace, revision] of this.#changedAt) copy.#changedAt.set(namespace, revision)
    for (const object of this.objects.everything()) {
      copy.objects.set(object, object)
      yield
    }
    return copy
  }

  route = (key: string): RouteState | undefined => this.#routes.get(key)
  servedAs = (serverId: string): ResolvedRoute | undefined => this.#served.get(serverId)
  /** The last revision that bore on a namespace, or with the empty name on all of them. */
  changedAt = (namespace: string): number => this.#changedAt.get(namespace) ?? 0

  gateway = (key: string): Resolution<ResolvedGateway> =>
    this.#gateways.get(key) ?? resolveGateway(this.objects, key)

  toolset(key: string): Resolution<ResolvedToolset> | undefined {
    const toolset = this.objects.get('Toolset', key)
    return toolset && resolveToolset(this.gateway, toolset)
  }

  /** Absent until the route's present upstream has listed its tools. */
  catalog(route: ResolvedRoute): CatalogTool[] | undefined {
    const spec = this.objects.get('ToolCatalog', route.key)?.spec
    return spec?.upstream === route.config.upstream.url ? spec.tools : undefined
  }

  /** Its prompts, resource templates and instructions. */
  content(route: ResolvedRoute): CatalogContent[] {
    return (this.catalog(route) && this.objects.get('ToolCatalog', route.key)?.spec?.content) ?? []
  }

  routeTable(gateway: string): { table: RouteTable; digest: string } {
    const known = this.#tables.get(gateway)
    if (known) return known
    // Passing over other gateways' routes costs far less than looking up each of its own.
    const routes = [...this.#served.values()].filter((route) => route.gateway.key === gateway)
    const { access, ownAudiences } = this.gateway(gateway).served ?? {}
    const table = {
      gateway,
      access,
      ...(ownAudiences && { ownAudiences }),
      routes: routes
        .map(({ config }) => config)
        .sort((one, other) => (one.serverId < other.serverId ? -1 : 1)),
    }
    const made = { table, digest: tableDigest(table) }
    if (table.access) this.#tables.set(gateway, made)
    return made
  }

  /** As if everything had been created by the current revision. */
  asOneEffect = (): Effect => ({
    changes: this.objects.everything().map(creationOf),
    routes: new Set(this.#routes.keys()),
    serverIds: new Set(this.#served.keys()),
    gateways: new Set(this.#gateways.keys()),
  })

  /** Moves to any other revision, an earlier one included. */
  replace(revision: number, objects: Stored[]): Effect {
    for (const state of this.#routes.values())
      Object.assign(state, { since: revision, servedSince: revision })
    this.#changedAt.clear()
    this.#changedAt.set('', revision)
    const deletions = this.objects.everything().map(refOf)
    return this.apply(revision, [...deletions, ...objects.map(creationOf)])
  }

  apply(revision: number, updates: Omit<Change, 'before'>[]): Effect {
    return atOnce(this.applyInSteps(revision, updates))
  }

  /** Only for a world that no one else reads, such as a fork: in a pause it holds part of a revision. */
  *applyInSteps(revision: number, updates: Omit<Change, 'before'>[]): Steps<Effect> {
    this.revision = revision
    const changes: Change[] = []
    for (const update of updates) {
      const { kind, namespace, name, after, actor } = update
      changes.push({ kind, namespace, name, before: this.objects.set(update, after), after, actor })
      yield
    }
    const effect: Effect = { changes, routes: new Set(), serverIds: new Set(), gateways: new Set() }
    const stale = new Set<string>()
    for (const { before, after } of changes) {
      if (before) this.#collect(before, effect, stale)
      if (after) this.#collect(after, effect, stale)
      yield
    }
    // One gateway's audience is refused to the routes of all.
    if (effect.gateways.size > 0)
      for (const key of this.#gateways.keys())
        if (this.gateway(key).served?.ownAudiences) effect.gateways.add(key)
    for (const key of effect.gateways) {
      if (this.objects.get('ToolGateway', key)) this.#gateways.set(key, resolveGateway(this.objects, key))
      else this.#gateways.delete(key)
      for (const route of this.objects.routesOfGateway(key)) stale.add(keyOf(route))
    }
    for (const key of stale) yield this.#resolve(key, effect)
    for (const key of effect.routes) {
      const served = this.route(key)?.served
      if (served) effect.serverIds.add(served.config.serverId)
    }
    for (const key of effect.gateways) this.#tables.delete(key)
    for (const key of effect.routes) this.#changedAt.set(splitKey(key).namespace, revision)
    for (const change of changes)
      this.#changedAt.set(isClusterMatter(change) ? '' : change.namespace, revision)
    return effect
  }

  /** Notes what depends on an object: in `stale`, the routes to resolve again. */
  #collect(object: Stored, effect: Effect, stale: Set<string>): void {
    const key = keyOf(object)
    const route = routeKeyOf(object)
    if (route) effect.routes.add(route)
    const { defines, global, reroutes } = traitsOf(object.kind)
    if (defines === 'route' && (reroutes?.(object) ?? true)) stale.add(key)
    if (defines === 'server')
      for (const user of this.objects.referring('ToolRoute', defines, key)) stale.add(keyOf(user))
    if (defines === 'gateway')
      for (const gateway of global ? this.objects.all('ToolGateway') : [object])
        effect.gateways.add(keyOf(gateway))
    for (const id of targetsOf(object, 'claim'))
      for (const rival of this.objects.routesClaiming(id)) stale.add(keyOf(rival))
  }

  #resolve(key: string, effect: Effect): void {
    const before = this.#routes.get(key)
    const route = this.objects.get('ToolRoute', key)
    const after = route && resolveRoute(this.objects, this.gateway, route)
    const [was, now] = [before?.served, after?.served]
    const moved = was?.config.fingerprint !== now?.config.fingerprint
    effect.routes.add(key)
    const since = before && !moved ? before.since : this.revision
    const servedSince = before && was?.gateway.key === now?.gateway.key ? before.servedSince : this.revision
    if (after) this.#routes.set(key, { since, servedSince, ...after })
    else this.#routes.delete(key)
    if (was) {
      effect.serverIds.add(was.config.serverId)
      // Another route may have taken the id earlier in this same pass.
      if (this.#served.get(was.config.serverId) === was) this.#served.delete(was.config.serverId)
    }
    if (now) this.#served.set(now.config.serverId, now)
    for (const side of moved ? [was, now] : []) if (side) effect.gateways.add(side.gateway.key)
  }
}
