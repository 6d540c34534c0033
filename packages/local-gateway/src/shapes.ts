// agentgateway reads messages into Rust types. What does not fit them fails, and what they do not name is dropped.
import { jsonFault, listedTool } from '@toolplane/model'
import { z } from 'zod'

const { title: text, icons, _meta } = listedTool.shape
const object = listedTool.shape.inputSchema
const named = z.object({ name: z.string(), title: text, description: text })
const item = named.extend({ icons, _meta })
const resource = item.extend({ mimeType: text, annotations: object.nullish() })
const party = named.extend({ version: z.string(), icons })
const greeting = z.object({ protocolVersion: z.string(), capabilities: object })

const promptArguments = z.array(named.extend({ required: z.boolean().nullish() })).nullish()

const lists = new Map<string, z.ZodType>([
  ['tools/list', z.object({ tools: z.array(listedTool) })],
  ['prompts/list', z.object({ prompts: z.array(item.extend({ arguments: promptArguments })) })],
  [
    'resources/list',
    z.object({ resources: z.array(resource.extend({ uri: z.string(), size: z.int().min(0).nullish() })) }),
  ],
  [
    'resources/templates/list',
    z.object({ resourceTemplates: z.array(resource.extend({ uriTemplate: z.string() })) }),
  ],
])

const initializeResult = greeting.extend({ serverInfo: party, instructions: text })

const levels = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency']

const params = new Map<string, z.ZodType>([
  ['initialize', greeting.extend({ clientInfo: party })],
  ['logging/setLevel', z.object({ level: z.enum(levels) })],
  ['tools/call', z.object({ arguments: object.nullish() })],
  ['prompts/get', z.object({ arguments: object.nullish() })],
])

export const paramsFit = (method: string, given: unknown): boolean =>
  params.get(method)?.safeParse(given).success ?? true

export const isList = (method: string): boolean => lists.has(method)

/** Of what a schema has kept. The values that it passes whole, such as an inputSchema, keep their nulls. */
function withoutNulls(kept: unknown, given: unknown): unknown {
  if (kept === given) return kept
  const source = given as Record<string, unknown>
  if (Array.isArray(kept)) return kept.map((value, index) => withoutNulls(value, source[index]))
  const fields = Object.entries(kept as object).filter(([, value]) => value !== null)
  return Object.fromEntries(fields.map(([key, value]) => [key, withoutNulls(value, source[key])]))
}

/** Gives nothing for a result that does not fit its method. A list loses its cursor. */
export function readResult(method: string, result: unknown): unknown {
  if (method === 'initialize') return initializeResult.safeParse(result).success ? result : undefined
  const list = lists.get(method)?.safeParse(result)
  return list ? list.data && withoutNulls(list.data, result) : result
}

/** `JSON.parse`, but as strict as Rust's. */
export function parseJson(json: string): unknown {
  const value = JSON.parse(json)
  const fault = jsonFault(value, 1)
  if (fault) throw new SyntaxError(`it ${fault}`)
  return value
}

export const rpcErrorShape = z.object({ code: z.int(), message: z.string(), data: z.unknown().optional() })
