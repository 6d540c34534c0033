import type { Client } from '@toolplane/client'
import { splitKey, type World } from '@toolplane/model'
import { commandIdIn, type StdioCommand } from './registry.ts'

export const upstreamOf = (world: World, { route }: StdioCommand): string | undefined =>
  world.objects.get('ToolRoute', route)?.spec?.upstream.external?.url

/** The listener's port may differ from the last run's. */
export async function repoint(api: Client, route: string, url: string): Promise<void> {
  const { namespace, name } = splitKey(route)
  const current = await api.get('ToolRoute', name, { namespace })
  if (commandIdIn(current.spec?.upstream.external?.url) !== commandIdIn(url)) return
  const spec = { ...current.spec, upstream: { external: { url } } }
  await api.put({ ...current, spec }, { ifRevision: current.metadata.revision, wait: 'enforced' })
}
