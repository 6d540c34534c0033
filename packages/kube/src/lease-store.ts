import type { LeaseStore } from '@toolplane/service-kit'
import { hasStatus, type KubeClient } from './client.ts'
import { type KubeObject, pathOf, resourceTypes } from './objects.ts'

type Lease = KubeObject<{ holderIdentity?: string; leaseDurationSeconds?: number; leaseTransitions?: number }>

// The customary times of Kubernetes controllers.
const leaseSeconds = 15
const renewEveryMs = 5000
const lookEveryMs = 2000

const microTime = () => new Date().toISOString().replace('Z', '000Z')

/** Keeps one contender's lease in a Lease object. It lasts longer than is asked, so that it is seldom written. */
export function kubeLeaseStore(client: KubeClient, namespace: string): LeaseStore {
  const path = (name?: string) => pathOf(resourceTypes.Lease, { namespace, name })
  let answer: { epoch?: number; until: number } | undefined
  // Clocks differ between machines, so a lease runs out when this one has seen it unchanged for its duration.
  let seen = { version: '', at: 0 }

  const read = (name: string) =>
    client
      .request<Lease>('GET', path(name), { idleMs: renewEveryMs })
      .catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)))

  function isFree({ metadata, spec }: Lease): boolean {
    if (seen.version !== metadata.resourceVersion)
      seen = { version: metadata.resourceVersion, at: performance.now() }
    return (
      !spec?.holderIdentity ||
      performance.now() - seen.at > (spec.leaseDurationSeconds ?? leaseSeconds) * 1000
    )
  }

  async function take(name: string, holder: string): Promise<number | undefined> {
    const lease = await read(name)
    const renewing = lease?.spec?.holderIdentity === holder
    if (lease && !renewing && !isFree(lease)) return undefined
    const epoch = (lease?.spec?.leaseTransitions ?? 0) + (renewing ? 0 : 1)
    const spec = {
      holderIdentity: holder,
      leaseDurationSeconds: leaseSeconds,
      leaseTransitions: epoch,
      renewTime: microTime(),
    }
    const body = { metadata: lease?.metadata ?? { name }, spec }
    return client.request(lease ? 'PUT' : 'POST', path(lease && name), { body, idleMs: renewEveryMs }).then(
      () => epoch,
      (error) => (hasStatus(error, 409) ? undefined : Promise.reject(error)),
    )
  }

  return {
    async hold(name, holder) {
      const now = performance.now()
      if (answer && now < answer.until) return answer.epoch
      const epoch = await take(name, holder)
      answer = { epoch, until: now + (epoch === undefined ? lookEveryMs : renewEveryMs) }
      return epoch
    },
    async release(name, holder) {
      const lease = await read(name)
      if (lease?.spec?.holderIdentity !== holder) return
      const body = { metadata: lease.metadata, spec: { ...lease.spec, holderIdentity: '' } }
      await client.request('PUT', path(name), { body })
    },
  }
}
