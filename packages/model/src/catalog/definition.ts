import { hash } from 'node:crypto'
import stringify from 'safe-stable-stringify'
import { isRecord } from '../field-path.ts'
import { limits } from '../limits.ts'
import type { CatalogTool } from '../resources/catalog.ts'
import { declaredArguments } from './declared-arguments.ts'

export interface Definition extends Pick<CatalogTool, 'readOnly' | 'arguments'> {
  name: string
  /** All that the digest covers, and so all that a pinned route may pass on. */
  json: string
  /** Absent when the definition is too large to keep. */
  digest?: string
  /** The resource that is its MCP App. */
  app?: string
}

// What agentgateway passes on. It drops every other field, and these too when they are null.
const toolFields = [
  'name',
  'title',
  'description',
  'inputSchema',
  'outputSchema',
  'annotations',
  'icons',
  '_meta',
]
const annotationFields = ['title', 'readOnlyHint', 'destructiveHint', 'idempotentHint', 'openWorldHint']
export const iconFields = ['src', 'mimeType', 'sizes', 'theme']

export const only = (value: Record<string, unknown>, fields: string[]) =>
  Object.fromEntries(fields.flatMap((field) => (value[field] == null ? [] : [[field, value[field]]])))

const trimmed = (value: unknown, fields: string[]) => (isRecord(value) ? only(value, fields) : value)

export const eachTrimmed = (list: unknown, fields: string[]) =>
  Array.isArray(list) ? list.map((item) => trimmed(item, fields)) : list

/** The proxy's parser can miss a float's last bits. */
export const roundFloats = (_key: string, value: unknown) =>
  typeof value === 'number' && !Number.isSafeInteger(value) ? Number(value.toPrecision(12)) : value

export const isToolName = (name: unknown): name is string =>
  typeof name === 'string' && name !== '' && name.length <= limits.toolNameLength && name.isWellFormed()

/** An app's address is kept as a name is, and Postgres takes no NUL. */
export const isAppUri = (uri: unknown): uri is string =>
  isToolName(uri) && uri.startsWith('ui://') && !uri.includes('\0')

function appIn(meta: unknown): Pick<Definition, 'app'> {
  if (!isRecord(meta)) return {}
  // Hosts fall back on the older, flat key.
  const app = (isRecord(meta.ui) ? meta.ui.resourceUri : undefined) ?? meta['ui/resourceUri']
  return isAppUri(app) ? { app } : {}
}

function factsIn({ annotations, inputSchema }: Record<string, unknown>) {
  const declared = declaredArguments(inputSchema)
  return {
    ...(isRecord(annotations) && annotations.readOnlyHint === true && { readOnly: true as const }),
    ...(declared.length > 0 && { arguments: declared }),
  }
}

/**
 * Reads one item of a parsed `tools/list`, alike whether it came straight from the upstream or through a proxy.
 * The digest is a whole SHA-256, because an upstream chooses both the text that is approved and the text that follows.
 */
export function readDefinition(listed: unknown): Definition | undefined {
  if (!isRecord(listed) || !isToolName(listed.name)) return undefined
  const { name, annotations, icons } = listed
  const tool = only(
    {
      ...listed,
      annotations: trimmed(annotations, annotationFields),
      icons: eachTrimmed(icons, iconFields),
    },
    toolFields,
  )
  const json = JSON.stringify(tool)
  if (Buffer.byteLength(json) > limits.toolDefinitionBytes) return { name, json }
  const digest = hash('sha256', stringify(tool, roundFloats) ?? '')
  return { name, json, digest, ...appIn(listed._meta), ...factsIn(listed) }
}
