import type { Manifest } from '../api/objects.ts'
import { shortHash } from '../hash.ts'
import { type Kind, kinds } from '../resources/kind-names.ts'

export const buildManifest = <K extends Kind>(
  kind: K,
  metadata: Manifest['metadata'],
  spec: Manifest<K>['spec'],
) => ({ apiVersion: kinds[kind].apiVersion, kind, metadata, spec }) as Manifest<K> & { kind: K }

/** A readable name that is the same for the same parts, so that repeating a command makes no second object. */
export function generatedName(parts: string[], details: string[] = []): string {
  const words =
    parts
      .join(' ')
      .toLowerCase()
      .slice(0, 50)
      .match(/[a-z0-9]+/g) ?? []
  return [...words, shortHash(JSON.stringify([parts, details])).slice(0, 12)].join('-')
}
