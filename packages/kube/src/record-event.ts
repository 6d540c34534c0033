import { type Refusal, shortHash } from '@toolplane/model'
import { hasStatus } from './client.ts'
import type { ClusterTerm } from './cluster-service.ts'
import { controllerName, type KubeObject, pathOf, type ResourceType, resourceTypes } from './objects.ts'

/** A warning for `kubectl describe`. Its name follows from its content, so saying it again adds nothing. */
export async function recordWarning(
  { client, log }: ClusterTerm,
  { apiVersion, kind }: ResourceType,
  { metadata: { name, namespace, uid, generation } }: KubeObject<unknown>,
  { reason, message }: Refusal,
): Promise<void> {
  const now = new Date().toISOString()
  const body = {
    metadata: { name: `toolplane.${shortHash(JSON.stringify([uid, generation, reason, message]))}` },
    involvedObject: { apiVersion, kind, name, namespace, uid },
    type: 'Warning',
    reason,
    message,
    source: { component: controllerName },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  }
  await client
    .request('POST', pathOf(resourceTypes.Event, { namespace: namespace ?? 'default' }), { body })
    .catch((err) => hasStatus(err, 409) || log.warn({ err }, 'could not record an Event'))
}
