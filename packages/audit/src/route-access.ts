import type { Ability, AccessRow, Via } from '@toolplane/api'
import type {
  Bounds,
  Content,
  ContentAction,
  ResolvedRoute,
  Terms,
  ToolAction,
  ToolFacts,
  World,
} from '@toolplane/model'
import {
  anonymous,
  boundsFault,
  type Condition,
  compiledTerms,
  compileExposure,
  compileRouteExposure,
  conditionsFor,
  contentMatcher,
  coversTool,
  describeRef,
  type Exposure,
  entriesIn,
  everyUser,
  globCovers,
  grantTermsOf,
  groupsBehind,
  isGlob,
  limits,
  type MethodClass,
  ofKind,
  originOf,
  parseSubject,
  perObject,
  pinsOf,
  plainToolsOf,
  promptsOf,
  requestPoliciesOf,
  wholeRouteEntry,
} from '@toolplane/model'
import { memoize, once, partition, sortBy, uniq, without } from 'es-toolkit'
import { contentRows, kindOf } from './content-rows.ts'
import { describeBounds, entriesOf, type Held, type Holding, isWhole, termsIn } from './holdings.ts'
import { factsAt, inForce, type Moment } from './moment.ts'

export interface Asker {
  subject: string
  groups?: string[]
  agent?: string
}

/** A tool by its name, a call of it, or some prompts or resources. */
export type Target = string | ToolAction | ContentAction

const servesNothing = { filter: { deny: ['*'] } }

const isContent = (target?: Target): target is ContentAction =>
  typeof target === 'object' && 'content' in target

const nameIn = (target: string | ToolAction): string => (typeof target === 'string' ? target : target.tool)

/** The same bounds each time, so that their matchers are compiled once. */
const boundsOf = perObject((terms: Terms): Bounds => ({ own: [terms] }))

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
  /** Some grant has `readOnly`, `arguments`, `prompts` or `resources`. */
  readonly hasTerms: boolean = false
  readonly #may: Ability
  readonly #facts
  readonly #granted = new Set<string>()
  readonly #holdings = new Map<string, Holding[]>()

  /** With `ask` or `approve`, the route's RequestPolicies take the place of its grants, so that it answers who may do that. */
  constructor(moment: Moment, key: string, may: Ability = 'call') {
    this.moment = moment
    this.key = key
    this.#facts = factsAt(moment)
    this.route = moment.world.route(key)?.served
    this.open = this.route?.gateway.access.auth.mode === 'none'
    this.#may = may
    if (!this.route) return
    if (may !== 'call') {
      for (const policy of this.open ? [] : requestPoliciesOf(moment.world.objects, key)) {
        const { tools, requesters, approvers = [], maxDuration, selfApprove } = policy.spec
        const holding = {
          grant: describeRef(policy),
          entries: new Set(tools),
          told: { maxDuration, selfApprove },
        }
        this.#add(may === 'ask' ? requesters : approvers, holding)
      }
      return
    }
    if (this.open) {
      const grant = `ToolGateway ${this.route.gateway.key}`
      for (const holder of [anonymous, everyUser]) this.#holdings.set(holder, [{ grant, holder }])
      this.#granted.add(wholeRouteEntry)
      return
    }
    for (const grant of inForce(moment.world.objects.grantsOfRoute(key), moment.now)) {
      if (!grant.spec) continue
      const { subjects, expiresAt } = grant.spec
      const [tools, terms] = [plainToolsOf(grant.spec), grantTermsOf(grant.spec)]
      if (terms) this.hasTerms = true
      const request = originOf(grant)
      const entries = tools && new Set(tools)
      this.#add(subjects, {
        grant: describeRef(grant),
        expiresAt,
        entries,
        terms,
        told: request && { request },
      })
    }
  }

  #add(subjects: string[], { grant, expiresAt, entries, terms, told }: Omit<Holding, 'holder'>): void {
    for (const entry of entries ?? [wholeRouteEntry]) this.#granted.add(entry)
    for (const holder of new Set(subjects)) {
      const holding = { grant, expiresAt, entries, terms, told, holder }
      if (!this.#holdings.get(holder)?.push(holding)) this.#holdings.set(holder, [holding])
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

  readonly #catalogued = once(
    () => new Map(this.route && this.moment.world.catalog(this.route)?.map((tool) => [tool.name, tool])),
  )

  readonly #promptPins = once(() => {
    const pins = this.route && pinsOf(this.moment.world, this.route, 'prompt')
    return pins && new Map(pins)
  })

  readonly #exposesPrompt = (name: string): boolean => this.#promptPins()?.has(name) ?? true

  /** The prompts that it may serve, as far as they have names: the approved ones, or else those catalogued or granted. */
  readonly prompts = once((): string[] => {
    const pins = this.#promptPins()
    if (pins || !this.route) return [...(pins?.keys() ?? [])]
    const granted = entriesIn(termsIn([...this.#holdings.values()].flat()), 'prompts')
    const catalogued = ofKind(this.moment.world.content(this.route), 'prompt').map(({ name }) => name)
    return [...catalogued, ...granted.filter((entry) => !isGlob(entry))]
  })

  factsOf = (tool: string): ToolFacts | undefined => this.#catalogued().get(tool)

  exposedTools = (): ToolFacts[] =>
    [...this.#catalogued().values()].filter(({ name }) => this.#compiled().entries(name))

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

  /** Whether the gateway lets the subject's requests reach the bridge. And only people approve. */
  admits = (subject: string): boolean =>
    subject === anonymous
      ? this.route?.gateway.access.auth.mode !== 'jwt'
      : this.#may !== 'approve' || parseSubject(subject)?.type !== 'service_account'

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

  #gives({ entries, terms }: Holding, target: Target): boolean {
    if (isContent(target)) return !entries || !!terms?.[target.content]
    const tool = nameIn(target)
    const links = this.#compiled().entries(tool)
    if (!links) return false
    if (!entries || links.some((link) => entries.has(link))) return true
    const facts = terms && this.factsOf(tool)
    return !!facts && coversTool(terms, facts)
  }

  /** Those of the holdings that cover a target, for some arguments or names at least. With none, all of them. */
  covering(holdings: Holding[], target?: Target): Via[] {
    return holdings.flatMap((holding) => {
      const { grant, holder, expiresAt, entries, terms, told } = holding
      if (target !== undefined && !this.#gives(holding, target)) return []
      if (target === undefined || isContent(target)) return { grant, holder, expiresAt, ...told }
      const tool = nameIn(target)
      if (!terms?.tools)
        return {
          grant,
          holder,
          entry: entries && this.matching(tool).find((link) => entries.has(link)),
          expiresAt,
          ...told,
        }
      const [entry] = compiledTerms(terms).matching(tool)
      return { grant, holder, entry, expiresAt, readOnly: terms.readOnly, arguments: terms.arguments }
    })
  }

  /** What a request for the target must fit, where only narrow grants give it. */
  bounds(held: Held, target: Target): Bounds | undefined {
    if (!this.hasTerms) return undefined
    const isFree = ({ entries, terms }: Holding) => (isContent(target) ? !entries : !terms?.arguments)
    const [own, agent] = [held.own, held.agents].map((holdings) => {
      const giving = holdings?.filter((holding) => this.#gives(holding, target))
      return giving?.length && !giving.some(isFree) ? termsIn(giving) : undefined
    })
    const declared = isContent(target) ? undefined : this.factsOf(nameIn(target))?.arguments
    return (own ?? agent) && { own, agent, declared }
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

  /** Evaluates one condition of the access rule. With no target, one about a tool holds. */
  meets(condition: Condition, { subject, agent }: Asker, held: Held, target?: Target): boolean {
    const { own, use, agents = [] } = held
    switch (condition) {
      case 'served':
        return !!this.route
      case 'unblocked':
        return !this.blocked(subject) && (agent === undefined || !this.#facts.party(`agent:${agent}`).blocked)
      case 'routeGranted':
        return own.length > 0
      case 'wholeRouteGranted':
        return target === undefined ? isWhole(own) : this.#covers(own, target)
      case 'toolExposed':
        return target === undefined || isContent(target) || !!this.#compiled().entries(nameIn(target))
      case 'toolGranted':
        return target === undefined || this.#covers(own, target)
      case 'agentUsable':
        return use.length > 0
      case 'agentWholeRouteGranted':
        return target === undefined ? isWhole(agents) : this.#covers(agents, target)
      case 'agentToolGranted':
        return target === undefined || this.#covers(agents, target)
      case 'argumentsAllowed':
      case 'contentNamed':
        return typeof target !== 'object' || !boundsFault(this.bounds(held, target) ?? {}, target)
      // Whoever has a grant can link by themselves, so plans and reports count them.
      case 'accountLinked':
        return true
      case 'promptApproved':
        return !isContent(target) || (promptsOf(target) ?? []).every(this.#exposesPrompt)
      // These depend on a request and a bridge, and not on what is declared.
      case 'pinsKnown':
      case 'contextValid':
      case 'contextGiven':
        return true
    }
  }

  passes = (methodClass: MethodClass, asker: Asker, held: Held, target?: Target): boolean =>
    conditionsFor(methodClass, !!held.agents).every((condition) => this.meets(condition, asker, held, target))

  /** What is held. Nothing, if every call would be refused whatever the tool. */
  standing(asker: Asker): Held | undefined {
    const held = this.held(asker)
    return this.admits(asker.subject) && this.passes('call', asker, held) ? held : undefined
  }

  #covers(holdings: Holding[], target: Target): boolean {
    return holdings.some((holding) => this.#gives(holding, target))
  }

  /** Those of the tools that the subject, with its agent if it has one, may call with some arguments at least. */
  allowed(asker: Asker, tools: string[]): string[] {
    const held = this.standing(asker)
    return held ? tools.filter((tool) => this.passes('call', asker, held, tool)) : []
  }

  /**
   * A row for each. By default: of the known tools, of granted entries that match none, which open names too, and of
   * granted prompts and resources.
   */
  rows(asker: Asker, tools?: string[]): AccessRow[] {
    const standing = this.standing(asker)
    if (!standing) return []
    const { own, use, agents = [] } = standing
    const unmatched = () => entriesOf([...own, ...agents]).filter((entry) => !this.#matched().has(entry))
    const { subject, agent } = asker
    const calls = this.allowed(asker, tools ?? [...this.tools(), ...unmatched()].sort()).map((tool) => ({
      subject,
      route: this.key,
      tool,
      agent,
      only: describeBounds(this.bounds(standing, tool)),
      via: [...this.covering(own, tool), ...use, ...this.covering(agents, tool)],
    }))
    return tools || !this.hasTerms ? calls : sortBy([...calls, ...this.contentRows(asker)], ['tool'])
  }

  /** A row for each granted name or glob of prompts and resources. A pinned route serves only its approved prompts. */
  contentRows(asker: Asker): AccessRow[] {
    const standing = this.hasTerms && this.standing(asker)
    if (!standing) return []
    const { subject, agent } = asker
    const rows = contentRows(standing).map(({ tool, kind, only, via }) => ({
      subject,
      route: this.key,
      tool,
      kind,
      agent,
      only,
      via,
    }))
    const [prompts, others] = partition(rows, ({ kind }) => kind === 'prompt')
    if (prompts.length === 0 || !this.route?.pinTools) return rows
    return [...this.namedContentRows(asker, 'prompts', this.prompts()), ...others]
  }

  /** A row for each of these prompts or resources that the subject may get. */
  namedContentRows(asker: Asker, content: Content, names: string[]): AccessRow[] {
    const held = this.standing(asker)
    if (!held) return []
    const kind = kindOf[content]
    // One matcher stands for `contentNamed`, which would compile the grants and word a refusal for each name.
    const isNamed = contentMatcher(this.bounds(held, { content }) ?? {}, content)
    const conditions = without(conditionsFor('other', !!held.agents), 'contentNamed')
    return names.filter(isNamed).flatMap((name) => {
      const about = { content, names: [name] }
      if (!conditions.every((condition) => this.meets(condition, asker, held, about))) return []
      const fits = ({ terms }: Holding) => !terms || contentMatcher(boundsOf(terms), content)(name)
      const giving = (holdings: Holding[] = []) => this.covering(holdings.filter(fits), about)
      const via = [...giving(held.own), ...held.use, ...giving(held.agents)]
      return {
        subject: asker.subject,
        route: this.key,
        tool: `${kind}:${name}`,
        kind,
        agent: asker.agent,
        via,
      }
    })
  }

  /** Everyone who may have something, in order. Through an agent, its users count too, for they may share a wider grant. */
  candidates(agent?: string): string[] {
    if (agent === undefined) return this.subjects().sort()
    const { world, now } = this.moment
    const users = inForce(world.objects.grantsOfAgent(agent), now).flatMap(({ spec }) => spec?.subjects ?? [])
    return uniq([...this.subjects(), ...users.flatMap((user) => expand(world, user))]).sort()
  }
}
