// The rollups say only that a caller used something besides tools. The log says what.
import { contentLogged, namesInFull, scopeOfContent } from '@toolplane/audit'
import { contents, type GrantScope, limits } from '@toolplane/model'
import type { Queries } from '@toolplane/store'
import type { Use } from '@toolplane/store/queries/decisions-uses'
import {
  type RequestWithoutTool,
  readRequestsWithoutTool,
} from '@toolplane/store/queries/decisions-without-tool'
import { groupBy, uniq } from 'es-toolkit'

export interface DetailedUse extends Use {
  /** The requests behind `wholeRoute`, if they were looked up and are not too many. */
  others?: RequestWithoutTool[]
}

const partyOf = ({ caller, agent }: Use | RequestWithoutTool) => JSON.stringify([caller, agent ?? null])

/** `uses` are those of one route. */
export async function withDetails(db: Queries, uses: Use[], since: Date): Promise<DetailedUse[]> {
  const route = uses.find(({ wholeRoute }) => wholeRoute)?.target
  if (!route) return uses
  const found = await readRequestsWithoutTool(db, { route, since, most: limits.requestsPerNarrowing })
  const others = groupBy(found ?? [], partyOf)
  return uses.map((use) => ({ ...use, others: others[partyOf(use)] }))
}

/** The prompts and resources that these uses need. Nothing if they need the whole route, or may. */
export function contentUsed(uses: DetailedUse[]): GrantScope | undefined {
  const requests = uses.flatMap(({ wholeRoute, others }) => (wholeRoute ? (others ?? [undefined]) : []))
  const needs = requests.map((request) => request && namesInFull(request) && contentLogged(request))
  if (!needs.every((need) => !!need)) return undefined
  const scopes = contents.map((content) => {
    const names = uniq(needs.flatMap((need) => (need.content === content && need.names) || [])).sort()
    return names.length > 0 ? scopeOfContent({ content, names }) : {}
  })
  return scopes.every(Boolean) ? Object.assign({}, ...scopes) : undefined
}

export const wholeRouteUsed = (uses: DetailedUse[]): string =>
  uses.some(({ wholeRoute, others }) => wholeRoute && !others)
    ? `it was also used for more than tools. A report on its route alone finds out what for, in up to ${limits.requestsPerNarrowing} different requests`
    : 'it was also used for requests that only a grant of the whole route allows'
