import { type ClusterTerm, Informer, type KubeObject, resourceTypes } from '@toolplane/kube'
import { keyOf } from '@toolplane/model'
import { isEmptyObject, isEqual } from 'es-toolkit'
import ipaddr from 'ipaddr.js'

const endpointSlices = { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice', plural: 'endpointslices' }

interface ServiceSpec {
  type?: string
  externalName?: string
  selector?: Record<string, string>
  clusterIPs?: string[]
}

const oneSpelling = (address: string) => (ipaddr.isValid(address) ? ipaddr.process(address).toString() : '')

function keepService({ spec = {} }: KubeObject<ServiceSpec>) {
  const isAlias = spec.type === 'ExternalName'
  return {
    aliasOf: isAlias ? spec.externalName : undefined,
    selectsPods: !isAlias && !isEmptyObject(spec.selector ?? {}),
    addresses: (spec.clusterIPs ?? []).map(oneSpelling).filter(Boolean),
  }
}

function keepSlice({ metadata, endpoints }: KubeObject & { endpoints?: { addresses: string[] }[] | null }) {
  const { namespace = '', labels = {} } = metadata
  return {
    service: keyOf({ namespace, name: labels['kubernetes.io/service-name'] ?? '' }),
    byController: labels['endpointslice.kubernetes.io/managed-by'] === 'endpointslice-controller.k8s.io',
    addresses: (endpoints ?? []).flatMap(({ addresses }) => addresses),
  }
}

type Service = ReturnType<typeof keepService>
type Slice = ReturnType<typeof keepSlice>

/** Every Service of the cluster, and where each leads other than to its own namespace's pods. */
export class ServiceDirectory {
  readonly informers: Informer<unknown>[]
  readonly #services: Map<string, Service>
  readonly #slices = new Map<string, Set<Slice>>()
  readonly #byAddress = new Map<string, string>()

  /** `onChange` gets a Service's key, and is not called as pods come and go. */
  constructor(
    { client, log }: Pick<ClusterTerm, 'client' | 'log'>,
    onChange: (key: string) => void,
    onSettled: () => void,
  ) {
    const services = new Informer<Service>({
      ...{ client, log, onSettled, type: resourceTypes.Service, keep: keepService },
      onChange: (key, before, after) => {
        for (const address of before?.addresses ?? [])
          if (this.#byAddress.get(address) === key) this.#byAddress.delete(address)
        for (const address of after?.addresses ?? []) this.#byAddress.set(address, key)
        if (!isEqual(before, after)) onChange(key)
      },
    })
    const slices = new Informer<Slice>({
      ...{ client, log, onSettled, type: endpointSlices, keep: keepSlice },
      onChange: (_key, before, after) => {
        if (before) this.#forget(before)
        if (after) this.#slices.set(after.service, (this.#slices.get(after.service) ?? new Set()).add(after))
        for (const slice of [before, after]) if (slice && this.#isHandWritten(slice)) onChange(slice.service)
      },
    })
    this.#services = services.objects
    this.informers = [services, slices] as Informer<unknown>[]
  }

  has = (key: string): boolean => this.#services.has(key)

  /** The key of the Service that has this cluster IP. */
  at = (host: string): string | undefined =>
    /^\d|:/.test(host) ? this.#byAddress.get(oneSpelling(host)) : undefined

  /** The names and addresses that someone has pointed a Service at. */
  forwardsOf(key: string): string[] {
    const slices = [...(this.#slices.get(key) ?? [])].filter((slice) => this.#isHandWritten(slice))
    return [this.#services.get(key)?.aliasOf ?? [], ...slices.map(({ addresses }) => addresses)].flat()
  }

  /** Anyone can write the controller's label, but it undoes such a slice only if the Service has a selector. */
  #isHandWritten({ service, byController }: Slice): boolean {
    return !byController || this.#services.get(service)?.selectsPods === false
  }

  #forget(slice: Slice): void {
    const siblings = this.#slices.get(slice.service)
    siblings?.delete(slice)
    if (siblings?.size === 0) this.#slices.delete(slice.service)
  }
}
