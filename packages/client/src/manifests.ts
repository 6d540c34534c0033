import type { Kind, Manifest, Resource } from '@toolplane/model'
import { kinds } from '@toolplane/model/resources/kind-names'

export const buildManifest = <K extends Kind>(
  kind: K,
  metadata: Manifest['metadata'],
  spec: Manifest<K>['spec'],
) => ({ apiVersion: kinds[kind].apiVersion, kind, metadata, spec }) as Manifest<K> & { kind: K }

/** A valid name that reads like its parts. The suffix tells it from others. */
export function readableName(parts: string[], suffix: string): string {
  const words = parts.join(' ').toLowerCase().slice(0, 50)
  return [...(words.match(/[a-z0-9]+/g) ?? []), suffix].join('-')
}

/** Both forms carry the revision that was read, so a change or a deletion since then refuses the apply. */
export function withoutSubjects(removed: string[], object: Resource<'ToolGrant' | 'AgentGrant' | 'Block'>) {
  const { kind, metadata, spec } = object
  const { namespace, name, revision } = metadata
  const subjects = spec?.subjects.filter((subject) => !removed.includes(subject)) ?? []
  return subjects.length === 0
    ? { delete: { kind, namespace, name, revision } }
    : { ...object, spec: { ...spec, subjects } }
}
