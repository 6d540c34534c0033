import { setMaxListeners } from 'node:events'
import { approval, approvalResult, planQuery, refreshResult, writeQuery } from '@toolplane/api'
import { approvalsIn } from '@toolplane/audit'
import {
  approvalsOf,
  type CatalogEntry,
  type Change,
  entryLabel,
  isPinnable,
  type Known,
  keyOf,
  reopened,
  type World,
} from '@toolplane/model'
import { differenceBy } from 'es-toolkit'
import type { Context } from '../context.ts'
import { type Api, forRoleHolders as config, problems } from '../http/api.ts'
import { ApiProblem } from '../http/problems.ts'
import { type Intent, write } from '../writes/pipeline.ts'
import { catalogChange, renewAllowance } from './catalog-change.ts'
import { targetIdOf } from './probe-target.ts'
import { routeParams, toolsUrl } from './read-endpoints.ts'
import { recordProbes } from './record-probes.ts'
import { type ProbeResult, requestIssuer, requestProbe } from './request-probe.ts'
import { servedRoute } from './route-tools.ts'

const mostRefreshes = 16

/** A digest covers the tool's name, so it says both which tool and which version. */
function approve(world: World, key: string, digests: Set<string>, now: Date) {
  const route = servedRoute(world, key)
  if (!route.pinTools)
    throw new ApiProblem(409, 'not-pinned', `ToolRoute ${key} is not pinned; set pinTools in its RoutePolicy`)
  const entries: CatalogEntry[] = [
    ...(world.catalog(route) ?? []),
    ...world.content(route).filter(isPinnable),
  ]
  const named = entries.filter(({ digest }) => digest && digests.has(digest))
  if (named.length < digests.size) {
    const current = new Set(named.map(({ digest }) => digest))
    const gone = [...digests].find((digest) => !current.has(digest))
    const detail = `no tool of ${key} has the digest ${gone} now, so nothing is approved; look at the diff again`
    throw new ApiProblem(409, 'changed-since-read', detail)
  }
  const earlier = new Set(approvalsOf(world, key)?.map(({ digest }) => digest))
  const approving = new Set(named.filter(({ digest = '' }) => !earlier.has(digest)))
  const revise = ({ tools }: Known) => tools.map((tool) => (approving.has(tool) ? reopened(tool) : tool))
  return catalogChange(world, route, now, revise, {
    approving: [...approving],
    reviseContent: (_, known) => revise(known),
  })
}

const approvedBy = (changes: Change[]): string[] =>
  changes.flatMap(({ before, after }) =>
    differenceBy(approvalsIn(after) ?? [], approvalsIn(before) ?? [], ({ digest }) => digest).map(entryLabel),
  )

export function catalogWriteEndpoints(api: Api, context: Context): void {
  const { follower } = context
  const shared = { tags: ['Tools'], params: routeParams, querystring: writeQuery }

  const approveSchema = {
    ...shared,
    operationId: 'approveRouteTools',
    summary: 'Approve exactly these definitions on a pinned route, as one revision',
    querystring: planQuery,
    body: approval,
    response: { 200: approvalResult, ...problems },
  }
  api.post(
    `${toolsUrl}/approve`,
    { schema: approveSchema, config },
    async ({ params, query, body, principal }) => {
      let approved: string[] = []
      const ownChanges = (world: World, now: Date) =>
        approve(world, keyOf(params), new Set(body.digests), now)
      function report(changes: Change[]): void {
        approved = approvedBy(changes)
      }
      const { revision, access } = await write(
        context,
        { principal, query: { reason: 'tools approved', ...query, takeOver: undefined } },
        { role: ['editor', params.namespace], ownChanges, report, unread: !query.dryRun },
      )
      return { revision, approved, access: query.dryRun ? access : undefined }
    },
  )

  // One at a time for each namespace, so that no tenant can take every turn.
  const probing = new Set<string>()
  const closing = new AbortController()
  setMaxListeners(mostRefreshes, closing.signal)
  api.addHook('preClose', async () => closing.abort())
  const refreshSchema = {
    ...shared,
    operationId: 'refreshRouteTools',
    summary: 'Ask the upstream for its tools now',
    response: { 200: refreshResult, ...problems },
  }
  api.post(`${toolsUrl}/refresh`, { schema: refreshSchema, config }, async (request) => {
    const { params, query, rights } = request
    // It may take several revisions, and does no harm when it is repeated.
    const principal = { ...request.principal, writeKey: undefined }
    rights.require('editor', params.namespace)
    const key = keyOf(params)
    servedRoute(await follower.catchUp(), key)
    if (probing.has(params.namespace) || probing.size >= mostRefreshes)
      throw new ApiProblem(429, 'busy', 'another refresh is under way; try again in a few seconds')
    const revise = (ownChanges: Intent['ownChanges'], wait?: 'enforced') =>
      write(
        context,
        { principal, query: { reason: 'tools refreshed', ...query, takeOver: undefined, wait } },
        { role: ['editor', params.namespace], ownChanges, unread: true },
      )

    async function probe(): Promise<ProbeResult & { authorizationServer?: string }> {
      const route = servedRoute(follower.world, key)
      const target = targetIdOf(route)
      const result = await requestProbe(context.bus, route, closing.signal)
      await revise((world, now) => renewAllowance(world, key, now))
      await recordProbes(context, [{ ...result, target, routes: [key] }])
      const learnt =
        result.reason === 'WrongTransport' &&
        targetIdOf(servedRoute(await follower.catchUp(), key)) !== target
      if (learnt) return probe()
      const undecided = !follower.world.objects.get('RoutePolicy', key)?.spec?.upstreamAuth
      return result.reason === 'CredentialsRequired' && undecided
        ? { ...result, authorizationServer: await requestIssuer(context.bus, route) }
        : result
    }
    probing.add(params.namespace)
    const { tools, content, reason, message, path, authorizationServer } = await probe().finally(() =>
      probing.delete(params.namespace),
    )
    const { revision } = await revise((world, now) => {
      const current = servedRoute(world, key)
      return world.catalog(current)
        ? catalogChange(world, current, now, ({ tools }) => tools.map(reopened), {
            reviseContent: (_, { tools }) => tools.map(reopened),
          })
        : []
    }, query.wait)
    const listed = tools !== undefined
    const promptsUnlisted = (listed && !content?.prompt) || undefined
    return { revision, listed, promptsUnlisted, reason, message, path, authorizationServer }
  })
}
