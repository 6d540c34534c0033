import {
  agentObject,
  compileEntries,
  compileExposure,
  compileLinks,
  type GrantSummary,
  type IndexedRoute,
  type IndexUpdate,
  mcpObject,
  type RouteTraffic,
  type ToolFacts,
  toolsetAt,
} from '@toolplane/model'
import { once, xor } from 'es-toolkit'

export interface Grants {
  groups: ReadonlySet<string>
  expiries: readonly number[]
}

const noGroups: ReadonlySet<string> = new Set()

const grantsOf = ({ groups, expiries }: GrantSummary): Grants => ({
  groups: groups.length > 0 ? new Set(groups) : noGroups,
  expiries,
})

/** Its parts are compiled on first use, so that a push is answered at once however large it is. */
class Route {
  readonly grants: Grants
  #links?: ReturnType<typeof compileLinks>
  #exposure?: ReturnType<typeof compileExposure>
  #facts?: ReadonlyMap<string, ToolFacts>
  #pins?: ReadonlyMap<string, string>
  #promptPins?: ReadonlyMap<string, string>

  constructor(readonly indexed: IndexedRoute) {
    this.grants = grantsOf(indexed)
  }

  links(tool: string) {
    this.#links ??= compileLinks(this.indexed)
    return this.#links(tool)
  }

  exposure(tool: string) {
    this.#exposure ??= compileExposure(this.indexed)
    return this.#exposure(tool)
  }

  facts(): ReadonlyMap<string, ToolFacts> {
    this.#facts ??= new Map(this.indexed.narrow?.tools.map((tool) => [tool.name, tool]))
    return this.#facts
  }

  pins(): ReadonlyMap<string, string> | undefined {
    this.#pins ??= this.indexed.pins && new Map(this.indexed.pins)
    return this.#pins
  }

  promptPins(): ReadonlyMap<string, string> | undefined {
    this.#promptPins ??= this.indexed.pins && new Map(this.indexed.contentPins?.prompt)
    return this.#promptPins
  }
}

const mostStamps = 50_000

/** What the syncer has told one session, and when each scope and subject last changed. */
export class RouteIndex {
  /** Both are keyed by scope. */
  readonly routes = new Map<string, Route>()
  readonly agents = new Map<string, Grants>()
  /** By server id, for the routes that have one. */
  readonly traffic = new Map<string, RouteTraffic>()
  blocked: ReadonlySet<string> = new Set()
  /** Counts pushes. */
  tick = 0
  readonly #stamps = new Map<string, number>()
  #everythingAt = 0
  #toolsets = new Map<string, { gateway: string; matcher(): (route: string) => string[] }>()

  apply({ routes = [], agents = [], blocked, toolsets, touched = [] }: IndexUpdate): void {
    this.tick++
    for (const [serverId, indexed] of routes) {
      const scope = this.#touch(mcpObject(serverId))
      if (indexed) this.routes.set(scope, new Route(indexed))
      else this.routes.delete(scope)
      if (indexed?.traffic) this.traffic.set(serverId, indexed.traffic)
      else this.traffic.delete(serverId)
    }
    for (const [agent, summary] of agents) {
      const scope = this.#touch(agentObject(agent))
      if (summary) this.agents.set(scope, grantsOf(summary))
      else this.agents.delete(scope)
    }
    if (blocked) {
      for (const subject of xor([...this.blocked], blocked)) this.#touch(subject)
      this.blocked = new Set(blocked)
    }
    if (toolsets) {
      this.#toolsets = new Map(
        toolsets.map(([key, gateway, globs]) => [
          key,
          { gateway, matcher: once(() => compileEntries(globs)) },
        ]),
      )
    }
    if (touched !== 'all') for (const name of touched) this.#touch(name)
    if (touched === 'all' || this.#stamps.size > mostStamps) {
      this.#stamps.clear()
      this.#everythingAt = this.tick
    }
  }

  /** Whether a push since `tick` concerned any of these scopes and subjects. */
  touchedSince(tick: number, ...names: string[]): boolean {
    return tick !== this.tick && names.some((name) => (this.#stamps.get(name) ?? this.#everythingAt) > tick)
  }

  /** Whether the Toolset at this path of a route's gateway holds that route. */
  isHeldAt(server: string, path: string): boolean {
    const { route = '', heldOn } = this.routes.get(mcpObject(server))?.indexed ?? {}
    const toolset = heldOn && this.#toolsets.get(toolsetAt(path, heldOn) ?? '')
    return !!toolset && toolset.gateway === heldOn && toolset.matcher()(route).length > 0
  }

  /** The first moment after `now` at which a grant in this scope ends. */
  nextExpiry(scope: string, now: number): number {
    const grants = this.routes.get(scope)?.grants ?? this.agents.get(scope)
    return grants?.expiries.find((expiry) => expiry > now) ?? Infinity
  }

  #touch(name: string): string {
    this.#stamps.set(name, this.tick)
    return name
  }
}
