import { clusterConditionTypes } from '@toolplane/events/status'
import { isEqual } from 'es-toolkit'
import { hasStatus } from './client.ts'
import type { ClusterTerm } from './cluster-service.ts'
import { type KubeCondition, type KubeObject, pathOf, type ResourceType } from './objects.ts'
import { recordWarning } from './record-event.ts'

export interface WantedStatus {
  url?: string
  conditions: Pick<KubeCondition, 'type' | 'status' | 'reason' | 'message'>[]
  /** A failure for an Event, should the write change it. */
  failure?: { reason: string; message: string }
}

function mergeConditions({ metadata, status }: KubeObject<unknown>, wanted: WantedStatus): KubeCondition[] {
  const present = status?.conditions ?? []
  const unplaced = new Map(
    wanted.conditions.map((condition): [string, KubeCondition] => {
      const before = present.find(
        ({ type, status }) => type === condition.type && status === condition.status,
      )
      const lastTransitionTime = before?.lastTransitionTime ?? new Date().toISOString().replace(/\.\d+/, '')
      return [condition.type, { ...condition, observedGeneration: metadata.generation, lastTransitionTime }]
    }),
  )
  // Each stays in its place, so that two writers never take turns at reordering the list.
  const placed = present.flatMap((condition) => {
    if (!clusterConditionTypes.includes(condition.type)) return condition
    const replacement = unplaced.get(condition.type)
    unplaced.delete(condition.type)
    return replacement ?? []
  })
  return [...placed, ...unplaced.values()]
}

/**
 * Writes a status if it differs, and gives the object as it then is. The patch names the version that was
 * read: the apiserver ignores a wrong uid, and replaces the list of conditions whole.
 */
export async function writeStatus(
  term: ClusterTerm,
  type: ResourceType,
  object: KubeObject<unknown>,
  wanted: WantedStatus,
): Promise<KubeObject | undefined> {
  const { metadata, status } = object
  const conditions = mergeConditions(object, wanted)
  const sameUrl = wanted.url === (status?.url || undefined)
  if (sameUrl && isEqual(conditions, status?.conditions ?? [])) return undefined
  term.assertLeading()
  const body = {
    metadata: { resourceVersion: metadata.resourceVersion },
    status: { conditions, ...(!sameUrl && { url: wanted.url ?? null }) },
  }
  const written = await term.client
    .request<KubeObject>('PATCH', `${pathOf(type, metadata)}/status`, { body })
    .catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)))
  if (written && wanted.failure) await recordWarning(term, type, object, wanted.failure)
  return written
}
