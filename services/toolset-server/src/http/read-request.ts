import { isUtf8 } from 'node:buffer'
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http'
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  classifyInboundRequest,
  isJsonContentType,
  ProtocolErrorCode,
} from '@modelcontextprotocol/server'
import { decodeHeader, legacyVersions, modernVersion } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { pick } from 'es-toolkit'
import { type Fields, fieldsOf } from '../protocol/json-text.ts'
import { type Message, messageOf, RpcError } from '../protocol/messages.ts'
import { subjectOf } from '../protocol/routing-headers.ts'
import type { Holding, Quota } from '../quota.ts'

const headerMismatch = -32020

export const badRequest = (message: string, status = 400): RpcError =>
  new RpcError(ProtocolErrorCode.InvalidRequest, message, status)

/** What is left of a refused body is read and dropped, or the client might never see the refusal. */
function readBody(request: IncomingMessage, held: Holding, quota: Quota): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = []
    let size = 0
    const refuse = (error: RpcError) => {
      request.removeAllListeners('data').resume()
      chunks.length = 0
      reject(error)
    }
    request.on('data', (chunk: Buffer) => {
      size += chunk.length
      chunks.push(chunk)
      if (size > limits.mcpBodyBytes)
        refuse(badRequest(`The body is over ${limits.mcpBodyBytes} bytes.`, 413))
      else if (size > limits.smallBodyBytes && !held.set(size)) refuse(RpcError.overLimit('bytes', quota))
    })
    request.on('end', () => resolve(Buffer.concat(chunks)))
    request.on('error', () => reject(badRequest('The body was cut off.')))
  })
}

export interface Posted {
  message: Message
  /** The same, parsed. */
  body: { params?: { _meta?: object } }
}

export async function readPosted(request: IncomingMessage, held: Holding, quota: Quota): Promise<Posted> {
  const { accept = '', 'content-type': type } = request.headers
  if (!accept.includes('application/json') || !accept.includes('text/event-stream'))
    throw badRequest('The client must accept both application/json and text/event-stream.', 406)
  if (!isJsonContentType(type)) throw badRequest('The body must be application/json.', 415)
  const bytes = await readBody(request, held, quota)
  try {
    if (!isUtf8(bytes)) throw new SyntaxError()
    const text = bytes.toString()
    return { body: JSON.parse(text), message: messageOf(text) }
  } catch {
    throw new RpcError(
      ProtocolErrorCode.ParseError,
      'The body is not JSON in UTF-8, or is nested too deeply.',
      400,
    )
  }
}

export function checkVersion(requested: string | undefined, supported: string[]): void {
  if (requested === undefined || supported.includes(requested)) return
  const data = { supported: [...legacyVersions, modernVersion], requested }
  throw new RpcError(ProtocolErrorCode.UnsupportedProtocolVersion, 'Unsupported protocol version.', 400, data)
}

/** Throws unless it is one JSON-RPC message that agrees with its headers. */
export function classify(
  headers: IncomingHttpHeaders,
  { message, body }: Posted,
): { modern: boolean; params: Fields } {
  const [version, method, name] = ['mcp-protocol-version', 'mcp-method', 'mcp-name'].map((key) =>
    headers[key]?.toString(),
  )
  const route = classifyInboundRequest({
    httpMethod: 'POST',
    protocolVersionHeader: version,
    mcpMethodHeader: method,
    body,
  })
  if (route.kind === 'reject') throw new RpcError(route.code, route.message, route.httpStatus, route.data)
  const params = fieldsOf(message.params)
  if (route.kind === 'legacy') {
    if (route.reason === 'batch') throw badRequest('The body must be one JSON-RPC message, not a batch.')
    if (route.reason !== 'initialize') checkVersion(version, legacyVersions)
    return { modern: false, params }
  }
  checkVersion(route.classification.revision, [modernVersion])
  const describing = [CLIENT_INFO_META_KEY, CLIENT_CAPABILITIES_META_KEY]
  const tooLong = (text = '') => text.length > limits.clientDescriptionBytes
  if (tooLong(params._meta) && tooLong(Object.values(pick(fieldsOf(params._meta), describing)).join('')))
    throw badRequest(`clientInfo and capabilities are over ${limits.clientDescriptionBytes} bytes.`, 413)
  const subject = subjectOf(message.method ?? '', params)
  const agrees = version && method && (subject === undefined || subject === decodeHeader(name ?? ''))
  if (route.messageKind === 'request' && !agrees)
    throw new RpcError(
      headerMismatch,
      'MCP-Protocol-Version, Mcp-Method and Mcp-Name must repeat the body.',
      400,
    )
  return { modern: true, params }
}
