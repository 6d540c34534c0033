import { isEqual, omit, uniqBy } from 'es-toolkit'
import type { Approval, CatalogSpec } from '../resources/catalog.ts'
import { keyOf, type ObjectRef } from '../resources/stored.ts'
import type { Draft } from '../state/draft.ts'
import type { Write } from '../state/write.ts'
import { emptyCatalog, entriesOfCatalog, storedCatalog } from './pinning.ts'
import { withApprovals } from './revise.ts'

function settled(draft: Draft, ref: ObjectRef, stated?: Approval[]): CatalogSpec | undefined {
  const policy = draft.find({ ...ref, kind: 'RoutePolicy' })
  const spec = draft.find({ ...ref, kind: 'ToolCatalog' })?.spec
  const listed = spec && draft.find({ ...ref, kind: 'ToolRoute' }) ? omit(spec, ['approved']) : emptyCatalog
  const approving = stated ?? (listed.upstream ? entriesOfCatalog(listed) : undefined)
  const begun = () => approving && withApprovals(entriesOfCatalog(listed), [], approving)
  // Were a withdrawn policy taken for off, its repair would approve whatever had changed.
  const kept = policy?.withdrawn ? spec?.approved : undefined
  const approved = policy?.spec?.pinTools ? (spec?.approved ?? begun()) : kept
  if (approved) return { ...listed, approved }
  return isEqual(listed, emptyCatalog) ? undefined : listed
}

/**
 * A step of a write. Approvals last as long as the policy pins, and a route's tools as long as the route.
 * Pinning starts with the approvals that the manifest states, or else approves the catalog as it stands.
 */
export function settlePins(draft: Draft, { edits }: Write, now: Date): void {
  const stating = edits.filter(({ statedApprovals }) => statedApprovals)
  const stated = new Map(stating.map(({ ref, statedApprovals }) => [keyOf(ref), statedApprovals]))
  const touched = [
    ...draft.changed('ToolRoute').filter((route) => !draft.find(route)),
    ...draft.changed('RoutePolicy'),
    ...draft.changed('ToolCatalog'),
    ...stating.map(({ ref }) => ref),
  ]
  for (const { namespace, name } of uniqBy(touched, keyOf)) {
    const ref = { kind: 'ToolCatalog', namespace, name } as const
    const spec = settled(draft, ref, stated.get(keyOf(ref)))
    if (isEqual(spec, draft.world.objects.find(ref)?.spec)) draft.leave(ref)
    else draft.set(ref, spec && storedCatalog(draft.world, ref, spec, now))
  }
}
