import { type FieldPath, isRecord, limits } from '@toolplane/model/schemaless'
import { ManifestError } from './manifest-error.ts'

/** One would-be manifest, not yet checked. */
export interface SourceDocument {
  value: unknown
  /** The line of a field, or of the nearest thing around it that the text has. */
  lineOf?: (path: FieldPath) => number | undefined
}

function itemsOf(value: unknown): { items: unknown[]; path: FieldPath } | undefined {
  if (Array.isArray(value)) return { items: value, path: [] }
  const isList = isRecord(value) && (value.kind === undefined || String(value.kind).endsWith('List'))
  return isList && Array.isArray(value.items) ? { items: value.items, path: ['items'] } : undefined
}

export const tooManyDocuments = (most: number = limits.documentsPerApply) =>
  new ManifestError([{ message: `one apply takes at most ${most} documents` }])

/** Opens an array, a Kubernetes `List` or a page of the API into its items. */
export function unwrapList(
  document: SourceDocument,
  most: number = limits.documentsPerApply,
): SourceDocument[] {
  const list = itemsOf(document.value)
  if (!list) return [document]
  if (list.items.length > most) throw tooManyDocuments(most)
  return list.items.map((value, index) => ({
    value,
    lineOf: (path) => document.lineOf?.([...list.path, index, ...path]),
  }))
}
