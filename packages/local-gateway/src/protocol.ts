import type { IncomingHttpHeaders } from 'node:http'
import {
  decodeHeader,
  encodeHeader,
  legacyVersions,
  modernVersion,
  namingParams,
} from '@toolplane/gateway-protocol'
import type { ClientMessage } from './client-message.ts'
import { mcpRefusal, type RequestId, rpcCodes, rpcRefusal, sendFailure } from './refusal.ts'
import { paramsFit } from './shapes.ts'

const versions = [...legacyVersions, modernVersion]

/** Each request method. */
const methods = new Set([
  ...[
    'initialize',
    'server/discover',
    'ping',
    'logging/setLevel',
    'completion/complete',
    'subscriptions/listen',
  ],
  ...['tools/list', 'prompts/list', 'resources/list', 'resources/templates/list'],
  ...namingParams.keys(),
])

const legacyMethods = [
  'initialize',
  'ping',
  'logging/setLevel',
  'resources/subscribe',
  'resources/unsubscribe',
]

function routingValues({ id, method, params }: ClientMessage): [string, string][] {
  if (method === undefined) return []
  const param = id === undefined ? undefined : namingParams.get(method)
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
  versionOf(headers, legacyVersions)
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
  const param = namingParams.get(method)
  const fits =
    id === undefined || (paramsFit(method, params) && (!param || typeof params[param] === 'string'))
  if (!repeatsParam && fits) return
  const cause = `invalid params for method: ${method}`
  throw modern
    ? rpcRefusal(400, id, rpcCodes.invalidParams, `invalid request parameters: ${cause}`)
    : sendFailure(id, `invalid request: ${cause}`)
}
