import type { CatalogItem, ToolChange } from '@toolplane/api'
import {
  approvalsOf,
  approvedOf,
  type CatalogEntry,
  compileRouteExposure,
  entryKey,
  isPinnable,
  type ResolvedRoute,
  type World,
} from '@toolplane/model'
import { sortBy, unionBy } from 'es-toolkit'
import { ApiProblem, notFound } from '../http/problems.ts'

export function servedRoute(world: World, key: string): ResolvedRoute {
  const state = world.route(key)
  if (!state) throw notFound(`ToolRoute ${key}`)
  if (state.refusal)
    throw new ApiProblem(409, 'not-served', `ToolRoute ${key} is not served: ${state.refusal.message}`)
  return state.served
}

export const catalogSummary = (world: World, route: ResolvedRoute) => ({
  revision: world.revision,
  pinned: route.pinTools,
  catalogued: world.catalog(route) !== undefined,
})

/** A route's tools by name, without their definitions. */
export function toolsOf(world: World, route: ResolvedRoute): CatalogItem[] {
  const exposureOf = compileRouteExposure(world, route)
  const approved = approvedOf(world, route)
  return (world.catalog(route) ?? []).map(({ name, digest, sighted }) => ({
    name,
    digest,
    ...exposureOf(name),
    approvedDigest: approved.get(name),
    source: sighted ? 'traffic' : 'probe',
  }))
}

/** The same for its prompts, resource templates and instructions. No filter applies to those. */
export function contentOf(world: World, route: ResolvedRoute): CatalogItem[] {
  const approved = new Map(approvalsOf(world, route.key)?.map((one) => [entryKey(one), one.digest]))
  return world.content(route).map((item) => {
    const { kind, name, digest, sighted } = item
    const approvedDigest = approved.get(entryKey(item))
    const waits = route.pinTools && isPinnable(item) && (!digest || digest !== approvedDigest)
    const state = waits ? 'awaiting_approval' : 'exposed'
    return { kind, name, digest, state, approvedDigest, source: sighted ? 'traffic' : 'probe' }
  })
}

export const awaitingApproval = (world: World, route: ResolvedRoute): ToolChange[] =>
  [...toolsOf(world, route), ...contentOf(world, route)]
    .filter(({ state }) => state === 'awaiting_approval')
    .map(({ kind, name, digest, approvedDigest }) => ({
      kind,
      name,
      before: approvedDigest ? { digest: approvedDigest } : undefined,
      after: { digest },
    }))

export function changesBetween(earlier: CatalogEntry[], later: CatalogEntry[]): ToolChange[] {
  const [was, is] = [earlier, later].map(
    (all) => new Map(all.map((one) => [entryKey(one), { digest: one.digest }])),
  )
  return sortBy(unionBy(earlier, later, entryKey), [entryKey])
    .map((one) => ({
      kind: one.kind,
      name: one.name,
      before: was?.get(entryKey(one)),
      after: is?.get(entryKey(one)),
    }))
    .filter(({ before, after }) => !before || !after || before.digest !== after.digest)
}
