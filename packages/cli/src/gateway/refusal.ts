import { Failure } from '../failure.ts'

interface RefusalBody {
  reason?: string
  message?: string
  decisionId?: string
  error?: { message?: string }
}

export function readBody(text: string): RefusalBody {
  try {
    return JSON.parse(text) ?? {}
  } catch {
    return {}
  }
}

/** Explains an HTTP error from a gateway: the bridge's refusal, a JSON-RPC error, or the proxy's plain text. */
export function gatewayRefusal(status: number, text: string): Failure {
  const { reason, message, decisionId, error } = readBody(text)
  const cause = error?.message ?? message ?? text.trim().slice(0, 500)
  const lines = [`the gateway answered ${status}: ${cause}`]
  if (reason) lines.push(`reason: ${reason}`)
  if (decisionId) lines.push(`decision: ${decisionId}`, 'To see why, give that id to `toolplane explain`.')
  if (status === 401)
    lines.push('Give a valid token with --token or TOOLPLANE_GATEWAY_TOKEN, or in dev use --as.')
  return new Failure(lines, status === 401 || status === 403 ? 'denied' : 'failed')
}
