import type { WriteResult } from '@toolplane/api'
import type { Approval, Declared, Fault, ObjectRef } from '@toolplane/model'
import {
  agenticLayerApi,
  defaultNamespace,
  type FieldPath,
  isKind,
  isRecord,
  type Kind,
  kindNames,
  kinds,
  limits,
  type Slip,
  type StatedClaim,
  slipsIn,
  takesGateway,
  toolplaneApi,
} from '@toolplane/model'
import { isEmptyObject, omit } from 'es-toolkit'
import type { z } from 'zod'
import { deletionSchema, manifestSchemas } from './manifest-schema.ts'

export interface CheckedManifest {
  object: Declared<Kind>
  /** The revision that the writer last saw. */
  expectedRevision?: number
  statedManager?: unknown
  statedClaim?: StatedClaim
  statedApprovals?: Approval[]
  /** For the write to refuse, which knows what is stored. */
  slips: Slip[]
}

export type ManifestCheck =
  CheckedManifest | { foreign: WriteResult['skipped'][number] } | { faults: Fault[] }

const groupOf = (apiVersion: string) => apiVersion.split('/')[0]

/** A misspelt kind of ours must be an error. Skipping it could leave a filter or a Block unapplied. */
function isForeign(apiVersion: string, kind: string): boolean {
  const group = groupOf(apiVersion)
  if (group === groupOf(toolplaneApi)) return false
  if (group === groupOf(agenticLayerApi))
    return !isKind(kind) && (kind === 'ToolGatewayClass' || !/^tool/i.test(kind))
  return !isKind(kind) || (apiVersion.includes('/') && !/toolplane|agentic/.test(apiVersion))
}

export const isForeignObject = (value: unknown): boolean =>
  isRecord(value) &&
  typeof value.apiVersion === 'string' &&
  typeof value.kind === 'string' &&
  isForeign(value.apiVersion, value.kind)

/** Finds text that Postgres or the proxy cannot hold, and nesting or bulk that later steps would choke on. */
function unstorable(value: unknown, path: PropertyKey[], seen = { values: 0 }): Fault | undefined {
  if (typeof value === 'string') {
    return value.includes('\0') || !value.isWellFormed()
      ? { path, message: 'must not hold a NUL character or an unpaired surrogate' }
      : undefined
  }
  if (typeof value !== 'object' || value === null) return undefined
  if (path.length >= limits.nestingDepth)
    return { path, message: `is nested deeper than ${limits.nestingDepth}` }
  const keys = Array.isArray(value) ? undefined : Object.keys(value)
  const items = keys ? Object.values(value) : (value as unknown[])
  seen.values += items.length
  if (seen.values > limits.valuesPerObject)
    return { path: [], message: `holds more than ${limits.valuesPerObject} values` }
  // One path serves the whole walk, which ends at the first fault.
  for (let at = 0; at < items.length; at++) {
    const key = keys?.[at] ?? at
    // The schema would pass over this key in silence, and a rule that is lost widens its grant.
    if (key === '__proto__' && path.join('.') === 'spec.arguments')
      return { path, message: 'cannot have a rule on __proto__' }
    let fault = unstorable(key, path, seen)
    if (fault) return fault
    path.push(key)
    fault = unstorable(items[at], path, seen)
    if (fault) return fault
    path.pop()
  }
  return undefined
}

const faultsOf = (error: z.ZodError): Fault[] =>
  error.issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((key) => ({ path: [...issue.path, key], message: 'unknown field' }))
      : { path: issue.path, message: issue.message },
  )

const nonEmpty = (map?: Record<string, string> | null) => (map && !isEmptyObject(map) ? map : undefined)

const textOf = (value: unknown) => (typeof value === 'string' ? value : undefined)

/** What a document calls itself, before anything about it is known to be right. */
export function namesOf(value: unknown): { kind?: string; namespace?: string; name?: string } {
  const metadata = isRecord(value) && isRecord(value.metadata) ? value.metadata : {}
  const kind = isRecord(value) ? textOf(value.kind) : undefined
  return { kind, namespace: textOf(metadata.namespace), name: textOf(metadata.name) }
}

export function checkManifest(value: unknown): ManifestCheck {
  const fault = (message: string, ...path: FieldPath) => ({ faults: [{ path, message }] })
  if (!isRecord(value)) return fault('must be a mapping with apiVersion, kind and metadata')
  const { apiVersion, kind } = value
  if (typeof kind !== 'string') return fault('is required', 'kind')
  if (typeof apiVersion !== 'string') return fault('is required', 'apiVersion')
  if (isForeign(apiVersion, kind)) return { foreign: { ...namesOf(value), apiVersion, kind } }
  if (!isKind(kind)) return fault(`unknown kind; Toolplane has ${kindNames.join(', ')}`, 'kind')

  const bad = unstorable(value, [])
  if (bad) return { faults: [bad] }
  const { data, error } = manifestSchemas[kind].safeParse(value)
  if (error) return { faults: faultsOf(error) }

  const { name, namespace = defaultNamespace, labels, annotations, revision, manager } = data.metadata
  const object = {
    kind,
    // Kubernetes drops the namespace of a cluster kind too, and tools that stamp one on everything rely on it.
    namespace: kinds[kind].namespaced ? namespace : '',
    name,
    labels: nonEmpty(labels),
    annotations: nonEmpty(omit(annotations ?? {}, ['kubectl.kubernetes.io/last-applied-configuration'])),
    spec: data.spec ?? {},
    url: (kind === 'ToolServer' && data.status?.url) || undefined,
  } as Declared<Kind>
  if (Buffer.byteLength(JSON.stringify(object)) > limits.objectBytes) {
    return fault(`is larger than ${limits.objectBytes} bytes`)
  }
  const statedClaim = takesGateway(kind) ? (data.status?.claim as StatedClaim | undefined) : undefined
  const statedApprovals =
    kind === 'RoutePolicy' ? (data.status?.approved as Approval[] | undefined) : undefined
  return {
    object,
    expectedRevision: revision,
    statedManager: manager,
    statedClaim,
    statedApprovals,
    slips: slipsIn(object),
  }
}

export interface CheckedDeletion {
  ref: ObjectRef<Kind>
  expectedRevision?: number
}

export const isDeletion = (value: unknown): boolean =>
  isRecord(value) && 'delete' in value && !('kind' in value)

export function checkDeletion(value: unknown): CheckedDeletion | { faults: Fault[] } {
  const bad = unstorable(value, [])
  if (bad) return { faults: [bad] }
  const { data, error } = deletionSchema.safeParse(value)
  if (error) return { faults: faultsOf(error) }
  const { kind, namespace = defaultNamespace, name, revision } = data.delete
  return {
    ref: { kind, namespace: kinds[kind].namespaced ? namespace : '', name },
    expectedRevision: revision,
  }
}
