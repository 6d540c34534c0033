import type { OutgoingHttpHeaders } from 'node:http'

export type RequestId = string | number

/** An answer that ends a request early. Statuses and wording follow agentgateway's. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly body: string,
    readonly headers: OutgoingHttpHeaders = { 'content-type': 'text/plain' },
  ) {
    super(`refused with ${status}`)
  }
}

export const rpcCodes = {
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  headerMismatch: -32020,
  unsupportedVersion: -32022,
} as const

export const rpcError = (id: RequestId, code: number, message: string, data?: unknown): string =>
  JSON.stringify({ jsonrpc: '2.0', id, error: { code, message, data } })

export const mcpRefusal = (status: number, message: string): Refusal => new Refusal(status, `mcp: ${message}`)

/** Without an id there is no JSON-RPC error to send, so it is plain text. */
export const rpcRefusal = (
  status: number,
  id: RequestId | undefined,
  code: number,
  message: string,
  data?: unknown,
): Refusal =>
  id === undefined
    ? mcpRefusal(status, message)
    : new Refusal(status, rpcError(id, code, message, data), { 'content-type': 'application/json' })

export const sendFailure = (id: RequestId | undefined, cause: string): Refusal =>
  rpcRefusal(500, id, rpcCodes.internal, `failed to send message: ${cause}`)
