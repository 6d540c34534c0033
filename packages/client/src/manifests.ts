import type { Resource } from '@toolplane/api'
import type { GrantKind } from '@toolplane/model/schemaless'

export { buildManifest, readableName } from '@toolplane/manifests/build-manifest'

/** Whether the API can take a subject out of it. An approved request's grant has only one, and may be deleted. */
export const isRevocable = ({ metadata }: { metadata: { manager: string } }): boolean =>
  ['api', 'request'].includes(metadata.manager)

/** Both forms carry the revision that was read, so a change or a deletion since then refuses the apply. */
export function withoutSubjects(removed: string[], object: Resource<GrantKind | 'Block' | 'Team'>) {
  const stays = (subject: string) => !removed.includes(subject)
  // An empty Team stays, since grants name it.
  if (object.kind === 'Team')
    return { ...object, spec: { ...object.spec, members: object.spec?.members.filter(stays) } }
  const { kind, metadata, spec } = object
  const { namespace, name, revision } = metadata
  const subjects = spec?.subjects.filter(stays) ?? []
  return subjects.length === 0
    ? { delete: { kind, namespace, name, revision } }
    : { ...object, spec: { ...spec, subjects } }
}
