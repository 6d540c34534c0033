import type { Via } from '@toolplane/api'
import {
  areRulesWithin,
  type Bounds,
  type Content,
  compileContent,
  compileCover,
  compileValues,
  describeRules,
  entriesIn,
  type Matcher,
  parties,
  perObject,
  type Terms,
  wholeRouteEntry,
} from '@toolplane/model'
import { uniq } from 'es-toolkit'

export interface Holding extends Pick<Via, 'grant' | 'holder' | 'expiresAt'> {
  /** The names and globs that it gives without conditions. Absent for the whole route. */
  entries?: Set<string>
  terms?: Terms
  /** What an answer also says of it. It decides nothing. */
  told?: Pick<Via, 'request' | 'maxDuration' | 'selfApprove'>
}

export interface Held {
  own: Holding[]
  /** The grants by which the subject may act through its agent. */
  use: Via[]
  /** Absent when there is no agent, or it needs no grants. */
  agents?: Holding[]
}

export const entriesOf = (holdings: Holding[]): string[] =>
  uniq(uniq(holdings.map(({ entries }) => entries)).flatMap((entries) => [...(entries ?? [wholeRouteEntry])]))

export const isWhole = (holdings: Holding[] = []): boolean => holdings.some(({ entries }) => !entries)

export const termsIn = (holdings: Holding[]): Terms[] => uniq(holdings.flatMap(({ terms }) => terms ?? []))

/** A plan asks this of the same two for each tool and subject. */
const comparisons = perObject((narrow: Terms) =>
  perObject((wide: Terms) => areRulesWithin(narrow.arguments, wide.arguments)),
)

/** Whether every call that fits some bounds is sure to fit the others. */
export const areBoundsWithin = (narrow: Bounds = {}, wide: Bounds = {}): boolean =>
  parties.every((party) => {
    const [few, many] = [narrow[party], wide[party]]
    return !many || !!few?.every((terms) => many.includes(terms) || many.some(comparisons(terms)))
  })

/** Whether the holdings are sure to give each call that these terms give, whatever tools there come to be. */
export function coverTools(holdings: Holding[], terms: Terms): boolean {
  const wider = termsIn(holdings).filter(
    (one) => (!one.readOnly || terms.readOnly) && comparisons(terms)(one),
  )
  const entries = [...entriesOf(holdings), ...wider.flatMap(({ tools = [] }) => tools)]
  return (terms.tools ?? []).every(compileCover(entries, compileValues))
}

/** Says which names and globs of prompts or resources the holdings are sure to give. */
export const contentCover = (holdings: Holding[], content: Content): Matcher =>
  isWhole(holdings)
    ? () => true
    : compileCover(entriesIn(termsIn(holdings), content), compileContent[content])

const rulesText = perObject((terms: Terms) => describeRules(terms.arguments ?? {}))

/** The arguments that a tool may be called with, in words. */
export function describeBounds(bounds: Bounds | undefined): string | undefined {
  const texts = uniq(
    parties.flatMap((party) =>
      bounds?.[party] ? uniq(bounds[party].map(rulesText)).sort().join('; or ') : [],
    ),
  )
  return texts.join('; and for the agent ') || undefined
}
