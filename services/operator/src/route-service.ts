import { createRequest } from '@toolplane/client/request'
import { limits } from '@toolplane/model'
import type {
  ClusterBatch,
  ClusterBatchResult,
  ClusterInventory,
  ClusterObject,
} from '@toolplane/model/api/cluster'
import { signServiceToken } from '@toolplane/service-kit'
import type { OperatorSettings } from './settings.ts'

const answerWithinMs = 60_000

/** One batch is one revision, so it is split only when a request cannot hold it. Deletions go with the first part. */
export function splitBatch({ objects, deleted }: ClusterBatch): ClusterBatch[] {
  let part: ClusterObject[] = []
  let room = limits.requestBytes / 2
  const batches = [{ objects: part, deleted }]
  for (const object of objects) {
    const bytes = Buffer.byteLength(JSON.stringify(object))
    if (bytes > room || part.length === limits.documentsPerApply) {
      part = []
      room = limits.requestBytes / 2
      batches.push({ objects: part, deleted: [] })
    }
    part.push(object)
    room -= bytes
  }
  return batches
}

export function connectToRouteService(settings: OperatorSettings) {
  const request = createRequest({
    url: settings.TOOLPLANE_API,
    token: () => signServiceToken(settings.TOOLPLANE_SERVICE_SECRET, 'operator', 'kubernetes'),
  })
  const call = <Answer>(method: string, body?: ClusterBatch) =>
    request<Answer>(method, ['cluster'], { body, signal: AbortSignal.timeout(answerWithinMs) })
  return {
    inventory: () => call<ClusterInventory>('GET'),
    apply: (batch: ClusterBatch) => call<ClusterBatchResult>('POST', batch),
  }
}
