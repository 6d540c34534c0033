import type { KubeObject } from '@toolplane/kube'
import { sumBy } from 'es-toolkit'

/** One manager's share in an object's spec. */
interface SpecWriter {
  manager?: string
  time: string
  /** Grows and shrinks with the fields that it owns. */
  size: number
}

export interface Authorship {
  specWriters?: SpecWriter[]
  /** Who last changed the spec, if that can be told. */
  fieldManager?: string
}

const ownedInAll = (writers: SpecWriter[]) => sumBy(writers, ({ size }) => size)

/**
 * The apiserver's times are whole seconds, and it records no one for an edit that only removes fields.
 * So a version is compared with the one before, where that is known.
 */
export function authorshipOf({ metadata }: KubeObject, before?: KubeObject & Authorship): Authorship {
  const specWriters = (metadata.managedFields ?? [])
    .flatMap(({ manager, time = '', fieldsV1: { 'f:spec': fields } = {} }) =>
      fields ? { manager, time, size: JSON.stringify(fields).length } : [],
    )
    .sort((one, other) => one.time.localeCompare(other.time))
  const previous = before?.metadata.uid === metadata.uid ? before : undefined
  if (previous && previous.metadata.generation === metadata.generation)
    return { specWriters, fieldManager: previous.fieldManager }

  const earlier = previous?.specWriters ?? []
  const active = specWriters.findLast(
    ({ manager, time, size }) =>
      !earlier.some((one) => one.manager === manager && one.time === time && one.size >= size),
  )
  const onlyRemoved = ownedInAll(specWriters) < ownedInAll(earlier)
  return { specWriters, fieldManager: (active ?? (onlyRemoved ? undefined : specWriters.at(-1)))?.manager }
}
