import type { LeaseStore } from '@toolplane/service-kit'
import { hasStatus, type KubeClient } from './client.ts'
import { type KubeObject, pathOf, resourceTypes } from './objects.ts'

type Lease = KubeObject<{ holderIdentity?: string; leaseDurationSeconds?: number; leaseTransitions?: number }>

const idleMs = 3000

const microTime = () => new Date().toISOString().replace('Z', '000Z')

/** Keeps one contender's lease in a Lease object. */
export function kubeLeaseStore(client: KubeClient, namespace: string): LeaseStore {
  const path = (name?: string) => pathOf(resourceTypes.Lease, { namespace, name })
  // Clocks differ between machines, so a lease runs out when this one has seen it unchanged for its duration.
  let seen = { version: '', at: 0 }

  const read = (name: string) =>
    client
      .request<Lease>('GET', path(name), { idleMs })
      .catch((error) => (hasStatus(error, 404) ? undefined : Promise.reject(error)))

  function isFree({ metadata, spec }: Lease): boolean {
    if (seen.version !== metadata.resourceVersion)
      seen = { version: metadata.resourceVersion, at: performance.now() }
    return !spec?.holderIdentity || performance.now() - seen.at > (spec.leaseDurationSeconds ?? 0) * 1000
  }

  async function hold(name: string, holder: string, ttlMs: number): Promise<number | undefined> {
    const lease = await read(name)
    const renewing = lease?.spec?.holderIdentity === holder
    if (lease && !renewing && !isFree(lease)) return undefined
    const epoch = (lease?.spec?.leaseTransitions ?? 0) + (renewing ? 0 : 1)
    const spec = {
      holderIdentity: holder,
      leaseDurationSeconds: Math.ceil(ttlMs / 1000),
      leaseTransitions: epoch,
      renewTime: microTime(),
    }
    const body = { metadata: lease?.metadata ?? { name }, spec }
    return client.request(lease ? 'PUT' : 'POST', path(lease && name), { body, idleMs }).then(
      () => epoch,
      (error) => (hasStatus(error, 409) ? undefined : Promise.reject(error)),
    )
  }

  return {
    // Each renewal is a write to etcd.
    renewEveryMs: 1000,
    hold,
    async release(name, holder) {
      const lease = await read(name)
      if (lease?.spec?.holderIdentity !== holder) return
      const body = { metadata: lease.metadata, spec: { ...lease.spec, holderIdentity: '' } }
      await client.request('PUT', path(name), { body })
    },
  }
}
