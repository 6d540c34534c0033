import type { Manifest, Page, Resource, WriteOptions } from '@toolplane/api'
import type { Kind } from '@toolplane/model/schemaless'
import { defaultNamespace, kinds } from '@toolplane/model/schemaless'
import type { AsOf, PlanOptions, PlanResult } from './audit.ts'
import { allItems, type PageOptions } from './pages.ts'
import { type ApiRequest, asWrite, type CallOptions, type RequestOptions } from './request.ts'
import type { WriteOnceOptions } from './write-once.ts'

export interface ApplyOptions extends PlanOptions, WriteOnceOptions {
  /** Such as `1h`. Each grant with no `expiresAt` ends this long after it is stored. */
  expiresIn?: string
  /** Namespaces in which to delete this manager's objects that the manifests do not hold. */
  prune?: string[]
  /** The same for Teams, AgentGrants and ClusterRoleGrants. No prune deletes a Block. */
  pruneCluster?: boolean
}

export interface GetOptions extends CallOptions, AsOf {
  /** Default: `default`. A cluster kind ignores it. */
  namespace?: string
}

export interface ListOptions extends PageOptions, AsOf {
  /** Absent: every namespace. */
  namespace?: string
}

export interface PutOptions extends WriteOptions, WriteOnceOptions {
  /** Write only if the object is still at this `metadata.revision`. */
  ifRevision?: number
  /** Write only if there is no such object. */
  ifAbsent?: boolean
}

export type DeleteOptions = Omit<GetOptions, 'asOf'> & PlanOptions & Omit<PutOptions, 'ifAbsent'>

const listPath = (kind: Kind, namespace?: string) =>
  kinds[kind].namespaced && namespace !== undefined
    ? ['namespaces', namespace, kinds[kind].plural]
    : [kinds[kind].plural]

const objectPath = (kind: Kind, name: string, namespace = defaultNamespace) => [
  ...listPath(kind, namespace),
  name,
]

const writeRequest = ({ ifRevision, ifAbsent, ...options }: PutOptions) => ({
  ...asWrite(options),
  headers: {
    ...(ifRevision !== undefined && { 'if-match': `"${ifRevision}"` }),
    ...(ifAbsent && { 'if-none-match': '*' }),
  },
})

const longBody = 1024 * 1024

/** A long list goes as JSON Lines, of which the API takes more than of JSON. */
function applyBody(manifests: string | object): Pick<RequestOptions, 'body' | 'headers'> {
  if (typeof manifests === 'string')
    return { body: manifests, headers: { 'content-type': 'application/yaml' } }
  // All of it may be more than one string holds.
  const pieces: string[] = []
  let piece = ''
  for (const one of Array.isArray(manifests) ? manifests : []) {
    piece += `${JSON.stringify(one) ?? ''}\n`
    if (piece.length <= longBody) continue
    pieces.push(piece)
    piece = ''
  }
  return pieces.length > 0
    ? { body: new Blob([...pieces, piece]), headers: { 'content-type': 'application/jsonl' } }
    : { body: manifests }
}

export function objects(request: ApiRequest) {
  /** One page of a kind. */
  const list = <K extends Kind>(kind: K, { namespace, signal, ...query }: ListOptions = {}) =>
    request<Page<Resource<K>>>('GET', listPath(kind, namespace), { query, signal })

  return {
    /** Stores YAML text or manifests, and deletions as `{delete: {kind, namespace, name}}`, as one revision, whole or not at all. */
    apply: (manifests: string | object | readonly unknown[], options: ApplyOptions = {}) =>
      request<PlanResult>('POST', ['apply'], { ...asWrite(options), ...applyBody(manifests) }),

    get: <K extends Kind>(kind: K, name: string, { namespace, signal, asOf }: GetOptions = {}) =>
      request<Resource<K>>('GET', objectPath(kind, name, namespace), { signal, query: { asOf } }),

    list,

    /** Every object of a kind, page after page. */
    listAll: <K extends Kind>(kind: K, options: ListOptions = {}) =>
      allItems((page: ListOptions) => list(kind, page), options),

    put: <K extends Kind>(manifest: Manifest<K> & { kind: K }, options: PutOptions = {}) =>
      request<Resource<K>>(
        'PUT',
        objectPath(manifest.kind, manifest.metadata.name, manifest.metadata.namespace),
        {
          ...writeRequest(options),
          body: manifest,
        },
      ),

    delete: (kind: Kind, name: string, { namespace, ...options }: DeleteOptions = {}) =>
      request<PlanResult>('DELETE', objectPath(kind, name, namespace), writeRequest(options)),
  }
}
