// Since 2026-07-28 a request repeats parts of its body in headers.

import { encodeHeader, namingParams } from '@toolplane/gateway-protocol'
import { isPlainObject } from 'es-toolkit'
import { type Fields, stringOf } from './json-text.ts'

export function subjectOf(method: string, params: Fields): string | undefined {
  const param = namingParams.get(method)
  return param && stringOf(params[param])
}

export function routingHeaders(method: string, params: Fields): Record<string, string> {
  const name = subjectOf(method, params)
  return { 'mcp-method': method, ...(name !== undefined && { 'mcp-name': encodeHeader(name) }) }
}

function* mirrored(schema: unknown, value: unknown): Generator<[string, string]> {
  if (!isPlainObject(schema)) return
  const { properties, 'x-mcp-header': header } = schema
  if (
    typeof header === 'string' &&
    /^[\w!#$%&'*+.^`|~-]+$/.test(header) &&
    value !== Object(value) &&
    value != null
  )
    yield [`mcp-param-${header.toLowerCase()}`, encodeHeader(String(value))]
  if (!isPlainObject(properties) || !isPlainObject(value)) return
  for (const [name, property] of Object.entries(properties)) yield* mirrored(property, value[name])
}

/** The arguments that a tool's definition wants in headers too. They are taken from the body, not from the client. */
export const argumentHeaders = (definition?: string, args = '{}'): Record<string, string> =>
  definition?.includes('"x-mcp-header"')
    ? Object.fromEntries(mirrored(JSON.parse(definition).inputSchema, JSON.parse(args)))
    : {}
