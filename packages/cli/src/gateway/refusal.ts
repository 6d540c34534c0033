import type { CallToolResult } from '@modelcontextprotocol/client'
import { refusalMetaKey } from '@toolplane/model/schemaless'
import { Failure } from '../failure.ts'

/** A JSON-RPC error. Only a bridge's refusal has this `data`. */
export interface RpcError {
  message?: string
  data?: { reason?: string; decisionId?: string }
}

export function readError(text: string): RpcError {
  try {
    return JSON.parse(text).error ?? {}
  } catch {
    return {}
  }
}

/** Under `refusalStatus: 200` the MCP client throws a refusal as it does any JSON-RPC error. */
export const isRefusal = (error: unknown): error is RpcError => !!(error as RpcError)?.data?.decisionId

/** Explains the bridge's refusal, another JSON-RPC error, or the proxy's plain text. */
export function gatewayRefusal(status: number, text: string, error = readError(text)): Failure {
  const { reason, decisionId } = error.data ?? {}
  const cause =
    error.message?.replace(` (${reason}, decision ${decisionId})`, '') ?? text.trim().slice(0, 500)
  const lines = [
    status === 200 ? `the gateway refused: ${cause}` : `the gateway answered ${status}: ${cause}`,
  ]
  if (reason) lines.push(`reason: ${reason}`)
  if (decisionId) lines.push(`decision: ${decisionId}`, 'To see why, give that id to `toolplane explain`.')
  if (status === 401)
    lines.push('Give a valid token with --token or TOOLPLANE_GATEWAY_TOKEN, or in dev use --as.')
  return new Failure(
    lines,
    [200, 401, 403].includes(status) || reason === 'rate_limited' ? 'denied' : 'failed',
  )
}

/** A Toolset answers a refused call with a result, so that a model reads it. */
export function toolsetRefusal({ isError, content: [first], _meta }: CallToolResult): Failure | undefined {
  const data = _meta?.[refusalMetaKey] as RpcError['data']
  return isError && data && first?.type === 'text'
    ? gatewayRefusal(200, '', { message: first.text, data })
    : undefined
}
