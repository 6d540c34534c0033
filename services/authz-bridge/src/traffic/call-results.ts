import {
  authzMetadataKey,
  type McpResponse,
  outlineJson,
  type Struct,
  sourceOf,
} from '@toolplane/gateway-protocol'
import { type CallResult, limits } from '@toolplane/model'
import { attempt, clamp } from 'es-toolkit'

/** The proxy hands this to whichever bridge it shows the result, so none has to remember a call. */
export const carryDecision = (id: string): Struct => ({ allowedAs: `${id} ${Date.now()}` })

// The proxy writes each result anew, so these have one spelling, and most results need not be read.
const marks = [
  ['isError', 'true', 'failed'],
  ['resultType', '"task"', 'incomplete'],
  ['resultType', '"input_required"', 'incomplete'],
] as const

export function outcomeOf(result: Buffer): CallResult['outcome'] {
  const seen = marks.filter(([key, value]) => result.includes(`"${key}":${value}`))
  // Other routes' decisions wait while it is read.
  if (seen.length === 0 || result.length > limits.probeBytes) return seen[0]?.[2] ?? 'succeeded'
  const text = result.toString('latin1')
  const [, outline] = attempt(() => outlineJson(text, 1, 'note'))
  const own = seen.find(([key, value]) => {
    const node = outline?.members?.get(key)
    return node && sourceOf(text, node) === value
  })
  return own?.[2] ?? 'succeeded'
}

/** Gives nothing unless the route logs outcomes. A result that the bridge withholds has failed. */
export function callResultOf({ metadata, result }: McpResponse, withheld: boolean): CallResult | undefined {
  const carried = (metadata[authzMetadataKey] as Struct | undefined)?.allowedAs
  if (typeof carried !== 'string') return undefined
  const [id = '', startedAt] = carried.split(' ')
  const callMs = clamp(Date.now() - Number(startedAt), 0, 2 ** 31 - 1)
  return { id, outcome: withheld ? 'failed' : outcomeOf(result), callMs }
}
