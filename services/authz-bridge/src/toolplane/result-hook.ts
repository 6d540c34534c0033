import {
  authzMetadataKey,
  type McpResponse,
  type McpResponseResult,
  mcpErrorCodes,
  outlineJson,
  streamCheckMethod,
  streamResourceKey,
} from '@toolplane/gateway-protocol'
import { type CallResult, limits, startupMethods } from '@toolplane/model'
import { attempt } from 'es-toolkit'
import { callResultOf } from '../traffic/call-results.ts'
import { greetings } from './pinned-content.ts'
import type { SealTasks } from './task-ids.ts'

type Hook<Input> = (input: Input) => Promise<McpResponseResult>

/** The proxy writes each result anew, so a key has this one spelling, and most results need not be read. */
function mayHoldToolList(result: Buffer): boolean {
  if (!result.includes('"tools":[')) return false
  // Other routes' decisions wait while it is read.
  if (result.length > limits.probeBytes) return true
  const [, outline] = attempt(() => outlineJson(result.toString('latin1'), 1, 'note'))
  return outline?.members?.has('tools') ?? true
}

/** The gateway's ExtMcp hook, which sees every result. A tool list passes only in answer to `tools/list`. */
export const resultHook =
  (
    trimList: Hook<McpResponse>,
    checkStream: (ticket: unknown, next: string, uri: unknown) => Promise<McpResponseResult>,
    sealTasks: SealTasks,
    onResult: (result: CallResult) => void,
    trimContent: Hook<McpResponse>,
    screenInstructions: Hook<McpResponse>,
    onAnswer: (response: McpResponse) => void,
  ): Hook<McpResponse> =>
  async (response) => {
    if (response.method === 'tools/list') return trimList(response)
    if (response.method === streamCheckMethod)
      return checkStream(
        response.metadata[authzMetadataKey],
        response.result.toString(),
        response.metadata[streamResourceKey],
      )
    const withheld = mayHoldToolList(response.result)
    const result = callResultOf(response, withheld)
    if (result) onResult(result)
    if (withheld)
      return { error: { code: mcpErrorCodes.unknown, reason: 'the upstream answered another request' } }
    onAnswer(response)
    if (startupMethods.get(response.method)) return trimContent(response)
    if (greetings.includes(response.method)) return screenInstructions(response)
    return sealTasks(response.result, response.metadata[authzMetadataKey])
  }
