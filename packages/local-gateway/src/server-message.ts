import { z } from 'zod'
import { parseJson, rpcErrorShape } from './shapes.ts'

const envelope = z.object({
  jsonrpc: z.literal('2.0'),
  id: z.union([z.string(), z.number()]).nullish(),
  method: z.string().optional(),
  params: z.unknown().optional(),
  result: z.unknown().optional(),
  error: rpcErrorShape.optional(),
})

export interface ServerMessage extends z.infer<typeof envelope> {
  isAnswer: boolean
  /** As the upstream wrote it. */
  json: string
}

/** Throws for text that agentgateway does not read as one JSON-RPC message. */
export function readServerMessage(json: string): ServerMessage {
  const { data } = envelope.safeParse(parseJson(json))
  const isAnswer = data?.result !== undefined || data?.error !== undefined
  if (!data || !(isAnswer || data.method)) throw new SyntaxError('it is no JSON-RPC message')
  return { ...data, isAnswer, json }
}
