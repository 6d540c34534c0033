import { isUtf8 } from 'node:buffer'
import { z } from 'zod'
import { joinMembers, type Member, membersOf, repeatsKey } from './json-members.ts'
import { mcpRefusal, type RequestId, sendFailure } from './refusal.ts'

export interface ClientMessage {
  /** Absent from a notification. */
  id?: RequestId
  method: string
  params: Record<string, unknown>
  repeatsParam: boolean
  /** What the upstream is sent. */
  json: string
}

const object = z.record(z.string(), z.unknown())

const envelope = z.object({
  jsonrpc: z.literal('2.0'),
  id: z.unknown().optional(),
  method: z.string().optional(),
  params: object.nullish(),
})

// Some JSON readers ignore case, and would take `Name` for the `name` that the bridge judged.
const callParams = ['_meta', 'name', 'arguments', 'task', 'inputResponses', 'requestState']

// These need a client's replies, which agentgateway does not route.
const unroutedCapabilities = ['roots', 'sampling', 'elicitation']

const unreadable = (cause: string) => mcpRefusal(400, `fail to deserialize request body: ${cause}`)

function parse(json: string): unknown {
  try {
    return JSON.parse(json)
  } catch {
    throw unreadable('not JSON')
  }
}

function forwardedParams(method: string, members: Member[]): Member[] {
  if (method === 'tools/call') return members.filter(([key]) => callParams.includes(key))
  if (method !== 'initialize') return members
  return members.map(([key, json]) =>
    key === 'capabilities' && json.startsWith('{')
      ? [key, joinMembers(membersOf(json).filter(([name]) => !unroutedCapabilities.includes(name)))]
      : [key, json],
  )
}

export function readClientMessage(body: Buffer): ClientMessage {
  if (!isUtf8(body)) throw unreadable('not UTF-8')
  const text = body.toString()
  const { data } = envelope.safeParse(parse(text))
  const members = data ? membersOf(text) : []
  if (!data || repeatsKey(members.filter(([key]) => key !== 'id'))) {
    throw unreadable('data did not match any variant of untagged enum JsonRpcMessage')
  }
  const { method, params } = data
  if (method === undefined) throw sendFailure(undefined, 'invalid request: unsupported message type')

  // As in agentgateway, any id but one string or one plain integer makes the message a notification.
  const ids = members.filter(([key]) => key === 'id').map(([, json]) => json)
  const usable =
    typeof data.id === 'string' || (Number.isSafeInteger(data.id) && /^-?\d+$/.test(ids[0] ?? ''))
  const id = usable && ids.length === 1 ? (data.id as RequestId) : undefined

  const paramMembers = params ? membersOf(new Map(members).get('params') ?? '{}') : []
  const head = JSON.stringify({ jsonrpc: '2.0', id, method }).slice(0, -1)
  return {
    id,
    method,
    params: params ?? {},
    repeatsParam: repeatsKey(paramMembers),
    json: params ? `${head},"params":${joinMembers(forwardedParams(method, paramMembers))}}` : `${head}}`,
  }
}
