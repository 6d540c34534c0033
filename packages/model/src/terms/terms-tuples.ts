// Terms in OpenFGA. They are spelt out there too, so that a bridge with nothing but OpenFGA can apply them.
import stringify from 'safe-stable-stringify'
import { granteeOf, mcpObject, termsObject, toolObject } from '../access/ids.ts'
import { cutText, joinText } from '../access/text-pieces.ts'
import type { Tuple } from '../access/tuple.ts'
import { shortHash } from '../hash.ts'
import { limits } from '../limits.ts'
import {
  compiledTerms,
  coversTool,
  type GrantScope,
  grantTermsOf,
  perObject,
  type Terms,
  type ToolFacts,
} from './terms.ts'

export interface IndexedTerms {
  /** Named by a hash of the terms, so that no index, however old, can take a holder's tuple for other terms. */
  object: string
  terms: Terms
  /** Present when only a few callers or agents hold it, by name. No one else need be checked. */
  holders?: string[]
}

/** A route's narrow grants, and what they need to know of its exposed tools. */
export interface NarrowIndex {
  grants: IndexedTerms[]
  tools: ToolFacts[]
}

interface Grant extends GrantScope {
  subjects: string[]
  expiresAt?: string
}

const mostNamedHolders = 20
const readOnlyFact = 'text:readOnly'
const argumentFact = 'text:argument.'

export const termsId = perObject((terms: Terms): string => shortHash(stringify(terms)))

const spell = (terms: Terms): string[] => cutText(stringify(terms)).map((piece) => `text:${piece}`)

/** From the users of an object's `spelt` tuples. Nothing while some are missing. */
export function readSpelt(object: string, users: string[]): Terms | undefined {
  const text = joinText(users.map((user) => user.slice('text:'.length)))
  return object.endsWith(`/${shortHash(text)}`) ? JSON.parse(text) : undefined
}

/** From the users of a tool's `declares` tuples. One that is missing can only refuse. */
export const readFacts = (name: string, users: string[]): ToolFacts => ({
  name,
  ...(users.includes(readOnlyFact) && { readOnly: true }),
  arguments: users.flatMap((user) =>
    user.startsWith(argumentFact) ? decodeURIComponent(user.slice(argumentFact.length)) : [],
  ),
})

const factsOf = ({ readOnly, arguments: declared = [] }: ToolFacts): string[] => [
  ...(readOnly ? [readOnlyFact] : []),
  ...declared.map((name) => argumentFact + encodeURIComponent(name)),
]

const isOneParty = (user: string): boolean => !user.includes('#') && !user.endsWith(':*')

/** Terms with rules get no link, so that `can_call` never holds by them. */
function* toolTuples(serverId: string, { grants, tools }: NarrowIndex): Generator<Tuple> {
  const linked = grants.filter(({ terms }) => terms.readOnly && !terms.arguments)
  const ruled = new Set(grants.flatMap(({ terms }) => compiledTerms(terms).ruled))
  let room: number = limits.patternLinksPerRoute
  for (const tool of tools) {
    const object = toolObject(serverId, tool.name)
    if (tool.arguments?.some((name) => ruled.has(name)))
      for (const user of factsOf(tool)) yield { user, relation: 'declares', object }
    for (const { object: user, terms } of room > 0 ? linked : [])
      if (coversTool(terms, tool) && room-- > 0) yield { user, relation: 'granted_by', object }
  }
}

export function deriveTerms(
  serverId: string,
  grants: Grant[],
  exposed: () => ToolFacts[],
): { tuples: Tuple[]; narrow?: NarrowIndex } {
  const tuples: Tuple[] = []
  const found = new Map<string, Required<IndexedTerms>>()
  for (const grant of grants) {
    const terms = grantTermsOf(grant)
    if (!terms) continue
    const object = termsObject(serverId, termsId(terms))
    const indexed = found.get(object) ?? { object, terms, holders: [] }
    found.set(object, indexed)
    const expiresAt = grant.expiresAt === undefined ? undefined : Date.parse(grant.expiresAt)
    for (const user of grant.subjects.map(granteeOf)) {
      indexed.holders.push(user)
      tuples.push({ user, relation: 'holder', object, expiresAt })
    }
  }
  if (found.size === 0) return { tuples }
  const all = [...found.values()]
  for (const { object, terms } of all.filter(
    ({ terms }) => terms.arguments || terms.prompts || terms.resources,
  )) {
    tuples.push({ user: object, relation: 'narrowed_by', object: mcpObject(serverId) })
    for (const user of spell(terms)) tuples.push({ user, relation: 'spelt', object })
  }
  const narrow = {
    grants: all.map(({ holders, ...rest }) =>
      holders.length <= mostNamedHolders && holders.every(isOneParty) ? { ...rest, holders } : rest,
    ),
    tools: (all.some(({ terms }) => terms.tools) ? exposed() : []).map(
      ({ name, readOnly, arguments: declared }) => ({ name, readOnly, arguments: declared }),
    ),
  }
  return { tuples: [...tuples, ...toolTuples(serverId, narrow)], narrow }
}
