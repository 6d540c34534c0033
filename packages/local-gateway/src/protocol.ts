import type { IncomingHttpHeaders } from 'node:http'
import type { ClientMessage } from './client-message.ts'
import { mcpRefusal, type RequestId, rpcCodes, rpcRefusal, sendFailure } from './refusal.ts'
import { paramsFit } from './shapes.ts'

/** From this version on, MCP has no sessions. */
const modernVersion = '2026-07-28'
const versions = ['2024-11-05', '2025-03-26', '2025-06-18', '2025-11-25', modernVersion]

/** Each request method, with the param that names its subject. */
const methods = new Map<string, string | undefined>([
  ['initialize', undefined],
  ['server/discover', undefined],
  ['ping', undefined],
  ['logging/setLevel', undefined],
  ['completion/complete', undefined],
  ['subscriptions/listen', undefined],
  ['tools/list', undefined],
  ['tools/call', 'name'],
  ['prompts/list', undefined],
  ['prompts/get', 'name'],
  ['resources/list', undefined],
  ['resources/templates/list', undefined],
  ['resources/read', 'uri'],
  ['resources/subscribe', 'uri'],
  ['resources/unsubscribe', 'uri'],
  ['tasks/get', 'taskId'],
  ['tasks/update', 'taskId'],
  ['tasks/cancel', 'taskId'],
])

const legacyMethods = [
  'initialize',
  'ping',
  'logging/setLevel',
  'resources/subscribe',
  'resources/unsubscribe',
]

const wrapped = /^=\?base64\?(.*)\?=$/

const encodeHeader = (value: string): string =>
  /^ | $|[^ -~]/.test(value) || wrapped.test(value)
    ? `=?base64?${Buffer.from(value).toString('base64')}?=`
    : value

const decodeHeader = (value: string): string =>
  value.replace(wrapped, (_, base64: string) => Buffer.from(base64, 'base64').toString())

function routingValues({ id, method, params }: ClientMessage): [string, string][] {
  if (method === undefined) return []
  const param = id === undefined ? undefined : methods.get(method)
  const name = param && params[param]
  return Object.entries({ 'mcp-method': method, ...(typeof name === 'string' && { 'mcp-name': name }) })
}

export const routingHeaders = (message: ClientMessage): Record<string, string> =>
  Object.fromEntries(routingValues(message).map(([header, value]) => [header, encodeHeader(value)]))

/** Gives the version that the headers name, if it is one of `supported`. */
function versionOf(headers: IncomingHttpHeaders, supported: string[], id?: RequestId): string | undefined {
  const requested = headers['mcp-protocol-version']?.toString()
  if (requested === undefined || supported.includes(requested)) return requested
  const message = `unsupported MCP protocol version: ${requested}`
  throw rpcRefusal(400, id, rpcCodes.unsupportedVersion, message, { supported, requested })
}

export function requireSessionVersion(headers: IncomingHttpHeaders): void {
  versionOf(headers, versions.slice(0, -1))
}

function declaredVersion({ id, method, params }: ClientMessage): unknown {
  if (id === undefined) return undefined
  if (method === 'initialize') return params.protocolVersion
  return (params._meta as Record<string, unknown> | undefined)?.['io.modelcontextprotocol/protocolVersion']
}

/** Throws unless headers and body agree, and says which era of MCP the message is from. */
export function checkProtocol(headers: IncomingHttpHeaders, message: ClientMessage): { modern: boolean } {
  const { id, method } = message
  const mismatch = (text: string) => rpcRefusal(400, id, rpcCodes.headerMismatch, text)
  const version = versionOf(headers, versions, id)
  const declared = declaredVersion(message)
  const modern = version === modernVersion
  if (modern && id !== undefined && method !== undefined) {
    if (!methods.has(method) || legacyMethods.includes(method)) {
      throw rpcRefusal(404, id, rpcCodes.methodNotFound, `method not found: ${method}`)
    }
    const missing = 'invalid request parameters: _meta.protocolVersion is required for modern requests'
    if (!declared) throw rpcRefusal(400, id, rpcCodes.invalidParams, missing)
  }
  if (version && declared && version !== declared) throw mismatch('MCP protocol version header/body mismatch')
  if (!version && typeof declared === 'string' && declared >= modernVersion) {
    throw mcpRefusal(400, 'invalid MCP protocol version header')
  }
  for (const [header, value] of routingValues(message)) {
    const given = headers[header]?.toString()
    const name = header === 'mcp-name' ? 'Mcp-Name' : 'Mcp-Method'
    if (given === undefined && modern) throw mismatch(`invalid MCP routing header: ${name}`)
    if (given !== undefined && decodeHeader(given) !== value) throw mismatch(`${name} header/body mismatch`)
  }
  return { modern }
}

/** Throws for a request that is not one to send upstream. */
export function checkMethod({ id, method, params, repeatsParam }: ClientMessage, modern: boolean): void {
  if (method === undefined) return
  if (id !== undefined && !methods.has(method)) throw sendFailure(id, `unsupported method: ${method}`)
  const param = methods.get(method)
  const fits =
    id === undefined || (paramsFit(method, params) && (!param || typeof params[param] === 'string'))
  if (!repeatsParam && fits) return
  const cause = `invalid params for method: ${method}`
  throw modern
    ? rpcRefusal(400, id, rpcCodes.invalidParams, `invalid request parameters: ${cause}`)
    : sendFailure(id, `invalid request: ${cause}`)
}
