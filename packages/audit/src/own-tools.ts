import { type CatalogTool, compileEntries, isGlob, unmatchedEntries } from '@toolplane/model'
import { uniq } from 'es-toolkit'
import type { RouteAccess } from './route-access.ts'

/**
 * The exposed tools that some entries match, as far as someone with no role may know them. A name that only a
 * person's own list has shown is kept from others, and so the entries stand in wherever the probe's list is not all.
 */
export function toolsMatching(
  access: RouteAccess,
  entries: string[],
): { known: string[]; standIns: string[] } {
  const catalog: CatalogTool[] | undefined = access.route && access.moment.world.catalog(access.route)
  const probed = catalog?.flatMap(({ name, sighted }) => (sighted ? [] : name)) ?? []
  const matching = compileEntries(entries)
  const isExposed = (name: string) => access.exposure(name).state === 'exposed'
  const known = uniq(probed.filter((name) => matching(name).length > 0 && isExposed(name)))
  if (probed.length === catalog?.length) return { known, standIns: [] }
  const names = unmatchedEntries(entries.filter(isExposed), probed, matching)
  return { known, standIns: uniq([...entries.filter(isGlob), ...names]) }
}
