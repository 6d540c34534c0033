import type { AccessRow, Via } from '@toolplane/api'
import type { ResolvedRoute, World } from '@toolplane/model'
import {
  anonymous,
  type Condition,
  compileExposure,
  compileRouteExposure,
  conditionsFor,
  describeRef,
  type Exposure,
  everyUser,
  globCovers,
  groupsBehind,
  limits,
  type MethodClass,
  parseSubject,
  wholeRouteEntry,
} from '@toolplane/model'
import { memoize, once, uniq } from 'es-toolkit'
import { factsAt, inForce, type Moment } from './moment.ts'

export interface Asker {
  subject: string
  groups?: string[]
  agent?: string
}

export interface Holding extends Omit<Via, 'entry'> {
  /** Absent for the whole route. */
  entries?: Set<string>
}

export interface Held {
  own: Holding[]
  /** The grants by which the subject may act through its agent. */
  use: Via[]
  /** Absent when there is no agent, or it needs no grants. */
  agents?: Holding[]
}

const servesNothing = { filter: { deny: ['*'] } }

export const entriesOf = (holdings: Holding[]): string[] =>
  uniq(uniq(holdings.map(({ entries }) => entries)).flatMap((entries) => [...(entries ?? [wholeRouteEntry])]))

export const isWhole = (holdings: Holding[] = []): boolean => holdings.some(({ entries }) => !entries)

export function coversEntry(access: RouteAccess, holdings: Holding[]): (entry: string) => boolean {
  const held = new Set(entriesOf(holdings))
  return (entry) =>
    held.has(entry) || access.matching(entry).some((wider) => held.has(wider) && globCovers(wider, entry))
}

export function idOf(type: 'agent' | 'team', subject: string): string | undefined {
  const parsed = parseSubject(subject)
  return parsed?.type === type ? parsed.id : undefined
}

/** A team as its members, and any other subject as itself. */
export function expand(world: World, subject: string): string[] {
  const team = idOf('team', subject)
  return team === undefined ? [subject] : (world.objects.get('Team', team)?.spec?.members ?? [])
}

/** Who may call what on one route at one moment. Every question about access is answered from this. */
export class RouteAccess {
  readonly moment: Moment
  readonly key: string
  /** Absent when the route is not served, and then no one has anything. */
  readonly route?: ResolvedRoute
  /** Its gateway asks for no token, so every caller is anonymous, and has the whole route. */
  readonly open: boolean
  readonly #facts
  readonly #granted = new Set<string>()
  readonly #holdings = new Map<string, Holding[]>()

  constructor(moment: Moment, key: string) {
    this.moment = moment
    this.key = key
    this.#facts = factsAt(moment)
    this.route = moment.world.route(key)?.served
    this.open = this.route?.gateway.access.auth.mode === 'none'
    if (!this.route) return
    if (this.open) {
      const grant = `ToolGateway ${this.route.gateway.key}`
      for (const holder of [anonymous, everyUser]) this.#holdings.set(holder, [{ grant, holder }])
      this.#granted.add(wholeRouteEntry)
      return
    }
    for (const grant of inForce(moment.world.objects.grantsOfRoute(key), moment.now)) {
      const { subjects = [], tools, expiresAt } = grant.spec ?? {}
      const [name, entries] = [describeRef(grant), tools && new Set(tools)]
      for (const entry of tools ?? [wholeRouteEntry]) this.#granted.add(entry)
      for (const holder of new Set(subjects)) {
        const holding = { grant: name, expiresAt, entries, holder }
        if (!this.#holdings.get(holder)?.push(holding)) this.#holdings.set(holder, [holding])
      }
    }
  }

  /** The subjects that its grants name. */
  holders = (): string[] => [...this.#holdings.keys()]

  /** The same, with teams expanded. */
  subjects = (): string[] => uniq(this.holders().flatMap((holder) => expand(this.moment.world, holder)))

  /** Whether a token's groups can make a difference. */
  grantsToGroups = (): boolean =>
    this.holders().some((holder) => groupsBehind(this.moment.world.objects, holder).length > 0)

  catalog = (): string[] | undefined =>
    this.route && this.moment.world.catalog(this.route)?.map(({ name }) => name)

  /** What stands in for the tools while they are unknown: each entry of a grant or the filter, and `*`. */
  patterns(): string[] {
    const { allow = [], deny = [] } = this.route?.filter ?? {}
    return uniq([wholeRouteEntry, ...allow, ...deny, ...this.granted()])
  }

  /** Every entry of its grants, with `*` for the whole route. */
  granted = (): string[] => [...this.#granted]

  readonly tools = once((): string[] =>
    uniq(this.catalog() ?? this.patterns().slice(0, limits.toolsPerRoute)).sort(),
  )

  /** The bridge's own functions. */
  readonly #compiled = once(() => {
    const { route, moment } = this
    const exposure = route ? compileRouteExposure(moment.world, route) : compileExposure(servesNothing)
    const matching = this.#facts.matcher(this.granted())
    const entries = memoize((tool: string) =>
      exposure(tool).state === 'exposed' ? matching(tool) : undefined,
    )
    return { matching, entries, exposure }
  })

  readonly #matched = once(() => new Set(this.tools().flatMap(this.matching)))

  exposure = (tool: string): Exposure => this.#compiled().exposure(tool)

  /** Whether the gateway lets the subject's requests reach the bridge. */
  admits = (subject: string): boolean =>
    subject !== anonymous || this.route?.gateway.access.auth.mode !== 'jwt'

  blocked = (subject: string): boolean => !this.open && this.#facts.party(subject).blocked

  /** The grants that a subject holds on the route, whether or not it is blocked. */
  holdings = ({ subject, groups }: Asker): Holding[] =>
    groups ? this.#held(subject, groups) : this.#heldAlone(subject)

  readonly #heldAlone = memoize((subject: string) => this.#held(subject))

  #held(subject: string, groups?: string[]): Holding[] {
    const identities = this.open
      ? [subject === anonymous ? anonymous : everyUser]
      : this.#facts.party(subject, groups).identities
    return identities.flatMap((holder) => this.#holdings.get(holder) ?? [])
  }

  /** Those of the holdings that cover a tool. With no tool, all of them. */
  covering(holdings: Holding[], tool?: string): Via[] {
    if (tool === undefined) return holdings.map(({ entries: _, ...via }) => via)
    const links = holdings.length > 0 ? this.#compiled().entries(tool) : undefined
    if (!links) return []
    const found: Via[] = []
    for (const { grant, holder, expiresAt, entries } of holdings) {
      const entry = entries && links.find((link) => entries.has(link))
      if (!entries || entry !== undefined) found.push({ grant, holder, entry, expiresAt })
    }
    return found
  }

  /** Whether the subject, or its agent, is granted this very entry. */
  holdsEntry({ subject, groups, agent }: Asker, entry: string): boolean {
    const holds = (asker: Asker) => this.holdings(asker).some(({ entries }) => entries?.has(entry))
    return holds({ subject, groups }) || (agent !== undefined && holds({ subject: `agent:${agent}` }))
  }

  /** The granted entries that match a name, whatever the filter says. */
  matching = (name: string): string[] => this.#compiled().matching(name)

  /** What the subject holds, and through an agent what that holds too. */
  held(asker: Asker): Held {
    const { subject, groups, agent } = asker
    const own = this.holdings(asker)
    if (agent === undefined || this.open) return { own, use: [] }
    const use = this.#facts.party(subject, groups).useOf(agent)
    return { own, use, agents: this.holdings({ subject: `agent:${agent}` }) }
  }

  /** Evaluates one condition of the access rule. With no tool, one about a tool holds. */
  meets(
    condition: Condition,
    { subject, agent }: Asker,
    { own, use, agents = [] }: Held,
    tool?: string,
  ): boolean {
    switch (condition) {
      case 'served':
        return !!this.route
      case 'unblocked':
        return !this.blocked(subject) && (agent === undefined || !this.#facts.party(`agent:${agent}`).blocked)
      case 'routeGranted':
        return own.length > 0
      case 'wholeRouteGranted':
        return isWhole(own)
      case 'toolExposed':
        return tool === undefined || !!this.#compiled().entries(tool)
      case 'toolGranted':
        return tool === undefined || this.#covers(own, tool)
      case 'agentUsable':
        return use.length > 0
      case 'agentWholeRouteGranted':
        return isWhole(agents)
      case 'agentToolGranted':
        return tool === undefined || this.#covers(agents, tool)
      // These depend on a request and a bridge, and not on what is declared.
      case 'pinsKnown':
      case 'contextValid':
      case 'contextGiven':
        return true
    }
  }

  passes = (methodClass: MethodClass, asker: Asker, held: Held, tool?: string): boolean =>
    conditionsFor(methodClass, !!held.agents).every((condition) => this.meets(condition, asker, held, tool))

  /** What is held. Nothing, if every call would be refused whatever the tool. */
  standing(asker: Asker): Held | undefined {
    const held = this.held(asker)
    return this.admits(asker.subject) && this.passes('call', asker, held) ? held : undefined
  }

  #covers(holdings: Holding[], tool: string): boolean {
    const links = this.#compiled().entries(tool)
    return !!links && holdings.some(({ entries }) => !entries || links.some((link) => entries.has(link)))
  }

  /** Those of the tools that the subject, with its agent if it has one, may call. */
  allowed(asker: Asker, tools: string[]): string[] {
    const held = this.standing(asker)
    return held ? tools.filter((tool) => this.passes('call', asker, held, tool)) : []
  }

  /** A row for each. By default: of the known tools, and of granted entries that match none, which open names too. */
  rows(asker: Asker, tools?: string[]): AccessRow[] {
    const standing = this.standing(asker)
    if (!standing) return []
    const { own, use, agents = [] } = standing
    const unmatched = () => entriesOf([...own, ...agents]).filter((entry) => !this.#matched().has(entry))
    return this.allowed(asker, tools ?? [...this.tools(), ...unmatched()].sort()).map((tool) => ({
      subject: asker.subject,
      route: this.key,
      tool,
      agent: asker.agent,
      via: [...this.covering(own, tool), ...use, ...this.covering(agents, tool)],
    }))
  }

  /** Everyone who may have something, in order. Through an agent, its users count too, for they may share a wider grant. */
  candidates(agent?: string): string[] {
    if (agent === undefined) return this.subjects().sort()
    const { world, now } = this.moment
    const users = inForce(world.objects.grantsOfAgent(agent), now).flatMap(({ spec }) => spec?.subjects ?? [])
    return uniq([...this.subjects(), ...users.flatMap((user) => expand(world, user))]).sort()
  }
}
