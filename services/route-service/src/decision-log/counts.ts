import { countSteps, decisionCounts, decisionCountsQuery } from '@toolplane/api'
import { limits } from '@toolplane/model'
import { countMatches } from '@toolplane/store/queries/decisions-counts'
import { omit, range } from 'es-toolkit'
import type { Context } from '../context.ts'
import { type Api, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { coverageFor, namespacesAsked } from './visibility.ts'

const defaultSteps = 24

export function countsEndpoint(api: Api, { database: { db } }: Context): void {
  const schema = {
    operationId: 'countDecisions',
    summary: 'Allows and refusals over time',
    querystring: decisionCountsQuery,
    response: { 200: decisionCounts, ...problems },
  }
  const config = { openTo: 'role holders' } as const
  api.get('/v1/decisions/counts', { config, schema }, async ({ rights, query }) => {
    const namespaces = namespacesAsked(rights, query)
    const stepSeconds = countSteps[query.step]
    const stepMs = stepSeconds * 1000
    const end = Math.ceil((query.until ? Date.parse(query.until) : Date.now()) / stepMs)
    const first = query.since ? Math.floor(Date.parse(query.since) / stepMs) : end - defaultSteps
    if (end <= first || end - first > limits.countsPerAnswer) {
      const detail = `the period must span 1 to ${limits.countsPerAnswer} steps of one ${query.step}`
      throw new ApiProblem(400, 'invalid-request', detail)
    }
    const filter = omit(query, ['step', 'namespace', 'since', 'until'])
    const [from, to] = [new Date(first * stepMs), new Date(query.until ?? end * stepMs)]
    const [{ counts, countedFrom }, coverage] = await Promise.all([
      countMatches(db, { ...filter, namespaces }, { stepSeconds, from, to }),
      coverageFor(db, rights, { since: from.toISOString(), until: to.toISOString() }),
    ])
    const items = range(first, end).map((step) => ({
      start: new Date(step * stepMs).toISOString(),
      ...(counts.get(step * stepMs) ?? { allowed: 0, refused: 0 }),
    }))
    return { items, countedFrom, ...coverage }
  })
}
