import { countBy, isEqual, pick } from 'es-toolkit'
import { type Change, keyOf, type Stored } from '../resources/stored.ts'
import { idsClaimed } from '../routing/paths.ts'
import { gatewayKeyOf, serverIdOf } from '../routing/references.ts'
import { isClusterMatter } from '../state/roles.ts'
import { routeKeyOf } from '../state/terms.ts'
import type { World } from '../state/world.ts'

const substance = (object?: Stored) =>
  object && pick(object, ['spec', 'url', 'withdrawn', 'claim', 'expired'])

/** As with a change of labels. */
export const isInert = (before?: Stored, after?: Stored): boolean =>
  isEqual(substance(before), substance(after))

const idsOf = (object?: Stored) =>
  object?.kind === 'ToolRoute' ? idsClaimed(object, serverIdOf(object)) : []

/** Leaves out changes of labels, and new routes that are closed, so that a bulk load is not resolved twice. */
export function bearingOnAccess(world: World, changes: Change[]): Change[] {
  const written = changes.flatMap(({ after }) => after ?? [])
  const granted = new Set(written.filter(({ kind }) => kind === 'ToolGrant').map(routeKeyOf))
  const claims = countBy(written.flatMap(idsOf), (id) => `id ${id}`)
  const gatewaysStay = !changes.some(isClusterMatter)
  const isClosed = (route: Stored<'ToolRoute'>) =>
    gatewaysStay &&
    world.gateway(gatewayKeyOf(route) ?? '').served?.access.auth.mode !== 'none' &&
    !granted.has(keyOf(route)) &&
    world.objects.grantsOfRoute(keyOf(route)).size === 0 &&
    // It could take an id from another route of the same revision.
    idsOf(route).every((id) => claims[`id ${id}`] === 1)
  return changes.filter(({ before, after }) =>
    !before && after?.kind === 'ToolRoute' ? !isClosed(after) : !isInert(before, after),
  )
}
