import { isUtf8 } from 'node:buffer'
import { type JsonNode, listenMethod, outlineJson, sourceOf } from '@toolplane/gateway-protocol'
import { z } from 'zod'
import { mcpRefusal, type RequestId } from './refusal.ts'
import { idForUpstream } from './request-ids.ts'
import { parseJson, rpcErrorShape } from './shapes.ts'

export interface ClientMessage {
  /** Only a request has one. */
  id?: RequestId
  /** Absent from a reply. */
  method?: string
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
  result: z.unknown().optional(),
  error: rpcErrorShape.optional(),
})

// Some JSON readers ignore case, and would take `Name` for the `name` that the bridge judged.
const callParams = ['_meta', 'name', 'arguments', 'inputResponses', 'requestState']

// agentgateway keeps these from the upstream, though it routes the replies that they need.
const hiddenCapabilities = ['roots', 'sampling', 'elicitation']

// All that agentgateway knows of a listen's filter. It drops the rest, such as `taskIds`.
const listenFields = [
  'toolsListChanged',
  'promptsListChanged',
  'resourcesListChanged',
  'resourceSubscriptions',
]

const unreadable = (cause: string) => mcpRefusal(400, `fail to deserialize request body: ${cause}`)

function parse(text: string): { value: unknown; root: JsonNode } {
  try {
    return { root: outlineJson(text, 3, 'note'), value: parseJson(text) }
  } catch {
    throw unreadable('not JSON')
  }
}

/** Values are copied as text, so no number is rounded. */
function forwardedParams(text: string, method: string, params: JsonNode): string {
  const copy = (
    { members = new Map() }: JsonNode,
    keep: (key: string) => boolean,
    write: (node: JsonNode, key: string) => string,
  ) =>
    `{${[...members].flatMap(([key, node]) => (keep(key) ? `${JSON.stringify(key)}:${write(node, key)}` : []))}}`
  const whole = (node: JsonNode) => sourceOf(text, node)
  return copy(
    params,
    (key) => method !== 'tools/call' || callParams.includes(key),
    (node, key) => {
      if (method === 'initialize' && key === 'capabilities' && node.members)
        return copy(node, (name) => !hiddenCapabilities.includes(name), whole)
      if (method === listenMethod && key === 'notifications' && node.members)
        return copy(node, (name) => listenFields.includes(name), whole)
      return whole(node)
    },
  )
}

export function readClientMessage(body: Buffer): ClientMessage {
  if (!isUtf8(body)) throw unreadable('not UTF-8')
  const text = body.toString()
  const { value, root } = parse(text)
  const { data } = envelope.safeParse(value)
  if (!data || [...(root.repeated ?? [])].some((key) => key !== 'id')) {
    throw unreadable('data did not match any variant of untagged enum JsonRpcMessage')
  }
  const { method, params, result, error } = data
  if (method === undefined) {
    if (result === undefined && !error) throw unreadable('neither a request nor a reply')
    const json = JSON.stringify({ jsonrpc: '2.0', id: idForUpstream(data.id), result, error })
    return { params: {}, repeatsParam: false, json }
  }

  // As in agentgateway, any id but one string or one plain integer makes the message a notification.
  const idNode = root.repeated ? undefined : root.members?.get('id')
  const usable =
    idNode &&
    (typeof data.id === 'string' || (Number.isSafeInteger(data.id) && /^-?\d+$/.test(sourceOf(text, idNode))))
  const id = usable ? (data.id as RequestId) : undefined

  const paramsNode = params && root.members?.get('params')
  const head = JSON.stringify({ jsonrpc: '2.0', id, method }).slice(0, -1)
  return {
    id,
    method,
    params: params ?? {},
    repeatsParam: !!paramsNode?.repeated,
    json: paramsNode ? `${head},"params":${forwardedParams(text, method, paramsNode)}}` : `${head}}`,
  }
}
