export interface ServerMessage {
  isAnswer: boolean
  id?: unknown
  result?: { tools?: unknown } | null
  error?: unknown
}

/** Gives nothing for text that is no single JSON-RPC message. */
export function readServerMessage(json: string): ServerMessage | undefined {
  try {
    const { id, method, result, error } = JSON.parse(json)
    const isAnswer = result !== undefined || error !== undefined
    return isAnswer || typeof method === 'string' ? { isAnswer, id, result, error } : undefined
  } catch {
    return undefined
  }
}
