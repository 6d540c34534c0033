import { contents, describeScope, describeTools, expiryOf, isGlob, someOf } from '@toolplane/model'
import { isEqual } from 'es-toolkit'
import { contentCover, coverTools, type Holding, isWhole } from './holdings.ts'
import type { Afford } from './reach.ts'
import { coversEntry, type RouteAccess } from './route-access.ts'

const endOf = (grant: { expiresAt?: string }): number => expiryOf(grant) ?? Infinity

export const latestEnd = (grants: { expiresAt?: string }[]): number =>
  grants.reduce((latest, grant) => Math.max(latest, endOf(grant)), -Infinity)

const timeOf = (end: number) => new Date(end).toISOString().replace('.000', '')

export const describeEnd = (was: number, is: number): string =>
  `after ${timeOf(was)}, ${is === Infinity ? 'with no end' : `until ${timeOf(is)}`}`

/** Two globs are taken to overlap, since only a name could tell. */
function mayOverlap(
  after: RouteAccess,
  before: RouteAccess,
  { entries: held, terms }: Holding,
  entry: string,
): boolean {
  if (!held || terms?.tools) return true
  if (!isGlob(entry)) return before.matching(entry).some((one) => held.has(one))
  return [...held].some((one) => isGlob(one) || after.matching(one).includes(entry))
}

/** The parts of a holding's terms that outlast an earlier grant of the same sort, each with that grant. */
function* outlastingTerms(
  { terms }: Holding,
  earlier: Holding[],
  lasting: Holding[],
): Generator<[string, Holding]> {
  if (!terms) return
  const ofTools = earlier.find((one) => one.entries?.size !== 0 || one.terms?.tools)
  if (ofTools && !coverTools(lasting, terms)) yield [describeTools(terms) ?? '', ofTools]
  for (const content of contents) {
    const outlasted = earlier.find((one) => !one.entries || one.terms?.[content])
    const isCovered = contentCover(lasting, content)
    const entries = terms[content]?.filter((entry) => !isCovered(entry)) ?? []
    if (outlasted && entries.length > 0) yield [describeScope({ [content]: entries }), outlasted]
  }
}

/** What a subject has on a route today, and would now keep for longer. */
export function* extensions(
  [before, after]: [RouteAccess, RouteAccess],
  had: Holding[],
  has: Holding[],
  afford: Afford,
): Generator<string> {
  const ending = had.filter(({ expiresAt }) => expiresAt).sort((one, other) => endOf(one) - endOf(other))
  if (ending.length === 0) return
  const held = new Map(had.map((holding) => [`${holding.grant} ${holding.holder}`, holding]))
  const size = had.reduce((sum, { entries }) => sum + (entries?.size || 1), 0)
  for (const holding of has) {
    if (isEqual(holding, held.get(`${holding.grant} ${holding.holder}`))) continue
    if (!afford(size * (holding.entries?.size || 1))) return
    const end = endOf(holding)
    const lasting = had.filter((one) => endOf(one) >= end)
    if (isWhole(lasting)) continue
    const covered = coversEntry(before, lasting)
    const entries = holding.entries && [...holding.entries].filter((entry) => !covered(entry))
    const outlasted = ending.find(
      (one) => endOf(one) < end && (entries?.some((entry) => mayOverlap(after, before, one, entry)) ?? true),
    )
    const what = entries ? someOf(entries.map((entry) => `"${entry}"`)) : 'the whole route'
    if (outlasted) yield `${what} ${describeEnd(endOf(outlasted), end)}`
    const earlier = ending.filter((one) => endOf(one) < end)
    for (const [part, ended] of outlastingTerms(holding, earlier, lasting))
      yield `${part} ${describeEnd(endOf(ended), end)}`
  }
}
