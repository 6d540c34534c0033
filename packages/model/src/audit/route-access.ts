import { memoize, once, uniq } from 'es-toolkit'
import {
  compileExposure,
  compileRouteExposure,
  type Exposure,
  wholeRouteEntry,
} from '../access/access-index.ts'
import { expiryOf } from '../access/derive.ts'
import type { AccessRow, Via } from '../api/access.ts'
import { compileEntries } from '../glob.ts'
import { limits } from '../limits.ts'
import { describeRef, type Stored } from '../resources/stored.ts'
import type { ResolvedRoute } from '../routing/resolve-route.ts'
import { identitiesOf, isBlocked } from '../state/roles.ts'
import type { World } from '../state/world.ts'
import { anonymous, everyUser, parseSubject } from '../subjects.ts'

/** A world, and the time at which its grants' expiries are judged. */
export interface Moment {
  world: World
  now: number
}

export interface Asker {
  subject: string
  groups?: string[]
  agent?: string
}

export interface Holding extends Omit<Via, 'entry'> {
  /** Absent for the whole route. */
  entries?: Set<string>
}

const servesNothing = { filter: { deny: ['*'] } }

export const entriesOf = (holdings: Holding[]): string[] =>
  uniq(uniq(holdings.map(({ entries }) => entries)).flatMap((entries) => [...(entries ?? [wholeRouteEntry])]))

export function idOf(type: 'agent' | 'team', subject: string): string | undefined {
  const parsed = parseSubject(subject)
  return parsed?.type === type ? parsed.id : undefined
}

const inForce = <Grant extends Stored<'ToolGrant' | 'AgentGrant'>>(grants: Iterable<Grant>, now: number) =>
  [...grants]
    .filter(({ spec, expired }) => spec && !expired && now < (expiryOf(spec) ?? Infinity))
    .sort((one, other) => (one.name < other.name ? -1 : 1))

/** A team as its members, and any other subject as itself. */
export function expand(world: World, subject: string): string[] {
  const team = idOf('team', subject)
  return team === undefined ? [subject] : (world.objects.get('Team', team)?.spec?.members ?? [])
}

/** The grants by which a subject may act through an agent. */
export const agentUse = ({ world, now }: Moment, { subject, groups }: Asker, agent: string): Via[] =>
  [...identitiesOf(world.objects, subject, groups)].flatMap((holder) =>
    inForce(world.objects.naming('AgentGrant', holder), now)
      .filter(({ spec }) => spec?.agent === agent)
      .map((grant) => ({ grant: describeRef(grant), holder, expiresAt: grant.spec?.expiresAt })),
  )

/** Who may call what on one route at one moment. Every question about access is answered from this. */
export class RouteAccess {
  readonly moment: Moment
  readonly key: string
  /** Absent when the route is not served, and then no one has anything. */
  readonly route?: ResolvedRoute
  /** Its gateway asks for no token, so every caller is anonymous, and has the whole route. */
  readonly open: boolean
  readonly #holdings = new Map<string, Holding[]>()

  constructor(moment: Moment, key: string) {
    this.moment = moment
    this.key = key
    this.route = moment.world.route(key)?.served
    this.open = this.route?.gateway.access.auth.mode === 'none'
    if (!this.route) return
    if (this.open) {
      const grant = `ToolGateway ${this.route.gateway.key}`
      for (const holder of [anonymous, everyUser]) this.#holdings.set(holder, [{ grant, holder }])
      return
    }
    for (const grant of inForce(moment.world.objects.grantsOfRoute(key), moment.now)) {
      const { subjects = [], tools, expiresAt } = grant.spec ?? {}
      const terms = { grant: describeRef(grant), expiresAt, entries: tools && new Set(tools) }
      for (const holder of new Set(subjects)) {
        if (!this.#holdings.get(holder)?.push({ ...terms, holder }))
          this.#holdings.set(holder, [{ ...terms, holder }])
      }
    }
  }

  /** The subjects that its grants name. */
  holders = (): string[] => [...this.#holdings.keys()]

  /** The same, with teams expanded. */
  subjects = (): string[] => uniq(this.holders().flatMap((holder) => expand(this.moment.world, holder)))

  catalog = (): string[] | undefined =>
    this.route && this.moment.world.catalog(this.route)?.map(({ name }) => name)

  /** What stands in for the tools while they are unknown: each entry of a grant or the filter, and `*`. */
  patterns(): string[] {
    const { allow = [], deny = [] } = this.route?.filter ?? {}
    return uniq([wholeRouteEntry, ...allow, ...deny, ...this.granted()])
  }

  /** Every entry of its grants, with `*` for the whole route. */
  granted = (): string[] => entriesOf([...this.#holdings.values()].flat())

  readonly tools = once((): string[] =>
    uniq(this.catalog() ?? this.patterns().slice(0, limits.toolsPerRoute)).sort(),
  )

  /** The bridge's own functions. */
  readonly #compiled = once(() => {
    const { route, moment } = this
    const exposure = route ? compileRouteExposure(moment.world, route) : compileExposure(servesNothing)
    const matching = compileEntries(this.granted())
    const entries = memoize((tool: string) =>
      exposure(tool).state === 'exposed' ? matching(tool) : undefined,
    )
    return { matching, entries, exposure }
  })

  readonly #matched = once(() => new Set(this.tools().flatMap(this.#compiled().matching)))

  exposure = (tool: string): Exposure => this.#compiled().exposure(tool)

  /** Whether the gateway lets the subject's requests reach the bridge. */
  admits = (subject: string): boolean =>
    subject !== anonymous || this.route?.gateway.access.auth.mode !== 'jwt'

  blocked = (subject: string): boolean => !this.open && isBlocked(this.moment.world.objects, subject)

  /** The grants that a subject holds on the route, whether or not it is blocked. */
  holdings = ({ subject, groups }: Asker): Holding[] =>
    groups ? this.#held(subject, groups) : this.#heldAlone(subject)

  readonly #heldAlone = memoize((subject: string) => this.#held(subject))

  #held(subject: string, groups?: string[]): Holding[] {
    const identities = this.open
      ? [subject === anonymous ? anonymous : everyUser]
      : identitiesOf(this.moment.world.objects, subject, groups)
    return [...identities].flatMap((holder) => this.#holdings.get(holder) ?? [])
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
  readonly matching = memoize((name: string): string[] => this.#compiled().matching(name))

  /** What the subject holds, and through an agent what that holds too. Nothing, if it is refused outright. */
  standing(asker: Asker): { own: Holding[]; use: Via[]; agents?: Holding[] } | undefined {
    const { subject, agent } = asker
    if (!this.admits(subject) || this.blocked(subject)) return undefined
    if (agent !== undefined && isBlocked(this.moment.world.objects, `agent:${agent}`)) return undefined
    const own = this.holdings(asker)
    if (own.length === 0) return undefined
    if (agent === undefined || this.open) return { own, use: [] }
    const use = agentUse(this.moment, asker, agent)
    return use.length > 0 ? { own, use, agents: this.holdings({ subject: `agent:${agent}` }) } : undefined
  }

  #covers(holdings: Holding[], tool: string): boolean {
    const links = this.#compiled().entries(tool)
    return !!links && holdings.some(({ entries }) => !entries || links.some((link) => entries.has(link)))
  }

  /** Those of the tools that the subject, with its agent if it has one, may call. */
  allowed(asker: Asker, tools: string[]): string[] {
    const { own, agents } = this.standing(asker) ?? {}
    return own
      ? tools.filter((tool) => this.#covers(own, tool) && (!agents || this.#covers(agents, tool)))
      : []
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
