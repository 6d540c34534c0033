import type { Decision, DecisionFilter, DecisionGap, LogCoverage } from '@toolplane/api'
import { splitKey } from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import { findDecision } from '@toolplane/store/queries/decisions'
import { readCoverage } from '@toolplane/store/queries/decisions-coverage'
import { ApiProblem, notFound } from '../http/problems.ts'
import type { Rights } from '../http/rights.ts'

/** The namespaces that a request is about. It is refused if it names one that its sender cannot see, or sees none. */
export function namespacesAsked(
  rights: Rights,
  { namespace, route, toolset }: DecisionFilter,
): 'all' | string[] {
  if (toolset !== undefined && !rights.knowsToolset(toolset))
    rights.require('viewer', splitKey(toolset).namespace)
  const named = route === undefined ? namespace : splitKey(route).namespace
  if (namespace !== undefined && namespace !== named)
    throw new ApiProblem(400, 'invalid-request', `${route} is not in namespace ${namespace}`)
  const namespaces = named === undefined ? rights.namespaces('viewer') : [named]
  if (named !== undefined || namespaces.length === 0) rights.require('viewer', named)
  return namespaces
}

export const shownTo = (rights: Rights, decision: Decision): Decision =>
  decision.toolset === undefined || rights.knowsToolset(decision.toolset)
    ? decision
    : { ...decision, toolset: undefined }

/** Another namespace's decision is answered as one that does not exist. */
export async function decisionFor(db: Queries, rights: Rights, id: string): Promise<Decision> {
  const found = await findDecision(db, id)
  if (found && rights.can('viewer', splitKey(found.route ?? '').namespace)) return shownTo(rights, found)
  throw notFound(`decision ${id}`)
}

/** A gap may hide anyone's decisions, so everyone is told of it. Its size tells of other tenants' traffic. */
export const gapFor = (rights: Rights, gap: DecisionGap): DecisionGap =>
  rights.can('viewer') ? gap : { from: gap.from, to: gap.to }

export async function coverageFor(
  db: Queries,
  rights: Rights,
  period: { since?: string; until?: string },
): Promise<LogCoverage> {
  const { reachesFrom, gaps } = await readCoverage(db, period)
  return { reachesFrom, gaps: gaps.map((gap) => gapFor(rights, gap)) }
}
