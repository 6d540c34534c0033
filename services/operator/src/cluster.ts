import { type ClusterTerm, Informer, type KubeObject, problemAmong, resourceTypes } from '@toolplane/kube'
import { agenticLayerApi, type Kind, kindNames, limits, splitKey } from '@toolplane/model'
import { isEqual, omit, pick } from 'es-toolkit'
import { consentAnnotation, defaultClassAnnotation } from './annotations.ts'
import { type Authorship, authorshipOf } from './field-manager.ts'
import { ServiceDirectory } from './service-directory.ts'

export const workloadKinds = ['Deployment', 'Service'] as const
export type WorkloadKind = (typeof workloadKinds)[number]

const clusterWideKinds = [...kindNames, 'ToolGatewayClass', 'Namespace'] as const
export type WatchedKind = (typeof clusterWideKinds)[number] | WorkloadKind

export type Watched<Spec = Record<string, unknown>> = KubeObject<Spec> & Authorship

/** Our CRDs admit nesting that would overflow the stack. What is left is still too deep, and is refused as that. */
function shallow<Value>(value: Value, levels: number): Value {
  if (typeof value !== 'object' || value === null) return value
  const entries =
    levels > 0 ? Object.entries(value).map(([key, item]) => [key, shallow(item, levels - 1)]) : []
  return (Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries)) as Value
}

function trim(kind: WatchedKind, given: KubeObject, before?: Watched): Watched {
  const object = shallow(given, limits.nestingDepth + 1)
  const metadata = omit(object.metadata, ['managedFields'])
  if (kind === 'Deployment' || kind === 'Service') return { metadata, spec: object.spec }
  // The other fields of a ToolServer are its workload's, and their values may be secret.
  const routing = ['protocol', 'transportType', 'image', 'port', 'path']
  return {
    metadata: {
      ...metadata,
      annotations: pick(metadata.annotations ?? {}, [consentAnnotation, defaultClassAnnotation]),
    },
    spec: kind === 'ToolServer' && object.spec ? pick(object.spec, routing) : object.spec,
    status: object.status,
    ...authorshipOf(object, before),
  }
}

const substance = (object?: Watched) =>
  object && { ...omit(object.metadata, ['resourceVersion']), spec: object.spec, url: object.status?.url }

/** What the operator knows of the cluster. */
export class Cluster {
  readonly services: ServiceDirectory
  readonly #informers: Map<WatchedKind, Informer<Watched>>
  readonly #workloads: Map<string, Informer<Watched>>

  /** `onChange` gets nothing when a whole kind has been listed. */
  constructor(
    { client, log }: ClusterTerm,
    gatewayNamespaces: string[],
    onChange: (change?: { kind: WatchedKind; key: string }) => void,
  ) {
    const watch = (kind: WatchedKind, namespace?: string) =>
      new Informer<Watched>({
        client,
        log,
        type: resourceTypes[kind],
        namespace,
        keep: (object, before) => trim(kind, object, before),
        onChange: (key, before, after) =>
          isEqual(substance(before), substance(after)) || onChange({ kind, key }),
        onSettled: onChange,
      })
    this.#informers = new Map(clusterWideKinds.map((kind) => [kind, watch(kind)]))
    // For a route, a Service is part of what its namespace is.
    const onServiceChange = (key: string) => onChange({ kind: 'Namespace', key: splitKey(key).namespace })
    this.services = new ServiceDirectory({ client, log }, onServiceChange, onChange)
    this.#workloads = new Map(
      [...new Set(gatewayNamespaces)].flatMap((namespace) =>
        workloadKinds.map((kind) => [`${kind} ${namespace}`, watch(kind, namespace)] as const),
      ),
    )
  }

  get<Spec = Record<string, unknown>>(kind: WatchedKind, key: string): Watched<Spec> | undefined {
    const informer = this.#informers.get(kind) ?? this.#workloads.get(`${kind} ${splitKey(key).namespace}`)
    return informer?.objects.get(key) as Watched<Spec> | undefined
  }

  all = (kind: WatchedKind): Watched[] => [...(this.#informers.get(kind)?.objects.values() ?? [])]

  workloads = (): Watched[] => [...this.#workloads.values()].flatMap(({ objects }) => [...objects.values()])

  /** Whether an object of this kind that is not known can be taken to be deleted. */
  hasListed = (kind: Kind): boolean => this.#informers.get(kind)?.listed ?? false

  /**
   * Whether enough is known to judge anything: a gateway judged before its policy is read would be too open.
   * Lacking rights in one gateway namespace holds up no other.
   */
  get known(): boolean {
    return (
      [...this.#informers].every(([kind, { listed, missing }]) => listed || (missing && !isNeeded(kind))) &&
      this.services.informers.every(({ listed }) => listed) &&
      [...this.#workloads.values()].every(({ listed, failed }) => listed || failed)
    )
  }

  problem(): string | undefined {
    const needed = [...this.#informers].flatMap(([kind, informer]) => (isNeeded(kind) ? informer : []))
    return problemAmong(this.#everyInformer(), needed)
  }

  async stop(): Promise<void> {
    await Promise.all(this.#everyInformer().map((informer) => informer.stop()))
  }

  #everyInformer = () => [
    ...this.#informers.values(),
    ...this.#workloads.values(),
    ...this.services.informers,
  ]
}

/** Toolplane's own CRDs are optional. */
const isNeeded = (kind: WatchedKind): boolean => resourceTypes[kind].apiVersion === agenticLayerApi
