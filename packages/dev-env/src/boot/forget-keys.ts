import { rm } from 'node:fs/promises'
import { join } from 'node:path'
import { type Effect, keyOf, type Stored, type World } from '@toolplane/model'
import { credentialsDirectory, isAddedKey } from '../dev-directory.ts'

const keysOf = (object?: Stored): string[] => {
  const name = object?.kind === 'RoutePolicy' ? object.spec?.upstreamAuth?.credential : undefined
  return name && isAddedKey(name) ? [name] : []
}

/** Deletes the keys that `add` stored for routes that are now deleted, unless another policy names them. */
export async function forgetKeys(dir: string, { objects }: World, { changes }: Effect): Promise<void> {
  const orphans = changes.flatMap((change) =>
    objects.get('ToolRoute', keyOf(change)) ? [] : keysOf(change.before),
  )
  if (orphans.length === 0) return
  const used = new Set(objects.all('RoutePolicy').flatMap(keysOf))
  const unused = orphans.filter((name) => !used.has(name))
  await Promise.all(unused.map((name) => rm(join(credentialsDirectory(dir), name), { force: true })))
}
