import { isUtf8 } from 'node:buffer'
import {
  type CheckRequest,
  type JsonNode,
  listenMethod,
  outlineJson,
  sourceOf,
} from '@toolplane/gateway-protocol'
import {
  type ContentAction,
  classOfMethod,
  isAppUri,
  isRecord,
  isRequestMethod,
  isToolName,
  limits,
  type MethodClass,
  methodOfListen,
  notificationPrefix,
  replyMethod,
  taskMethods,
} from '@toolplane/model'
import { followedResources, hasLookalike, namedContent } from './named-content.ts'

export type Message = {
  /** As it is judged and logged. */
  method: string
  /** A request's id, as it was written. */
  idJson?: string
  /** The answer is a stream that stays open. */
  streams?: true
  /** For the log. */
  params?: Record<string, unknown>
  /** The prompt or the resources that it names. */
  about?: ContentAction
} & (
  | { kind: Exclude<MethodClass, 'call'> }
  | { kind: 'call'; tool: string; arguments: unknown }
  | { kind: 'app'; uri: string }
  | TaskRequest
)

interface TaskRequest {
  kind: 'task'
  taskId: string
  /** The body, with another id in its place. */
  naming(taskId: string): string
}

/** The problem never quotes the body. */
export interface Unreadable {
  kind: 'unreadable'
  problem: string
  idJson?: string
}

type HttpRequest = Pick<CheckRequest, 'method' | 'headers' | 'size' | 'body'>

const unreadable = (problem: string, idJson?: string): Unreadable => ({ kind: 'unreadable', problem, idJson })

const classified = (method: string, idJson?: string) =>
  ({ kind: classOfMethod(method), method, idJson }) as Message

/** The proxy takes a request with any other id for a notification, and forwards it past its hooks. */
const isSafeId = (id: string): boolean =>
  id.startsWith('"') || (/^(0|-?[1-9]\d{0,18})$/.test(id) && BigInt.asIntN(64, BigInt(id)) === BigInt(id))

/** The kinds of notification that a `subscriptions/listen` asks for. */
const askedFor = (filter: object): string[] =>
  Object.entries(filter).flatMap(([name, value]) =>
    !value || (Array.isArray(value) && value.length === 0) ? [] : name,
  )

interface Parsed {
  method?: unknown
  params?: Record<string, unknown>
}

function readJsonRpc(text: string, headers: HttpRequest['headers']): Message | Unreadable {
  let root: JsonNode
  let parsed: Parsed
  try {
    root = outlineJson(text, 2)
    parsed = JSON.parse(text)
  } catch {
    return unreadable('The body is not JSON, repeats a key or is nested too deeply.')
  }
  const message = classify(text, root, parsed, headers)
  if (message.kind !== 'unreadable' && isRecord(parsed.params)) message.params = parsed.params
  return message
}

function classify(
  text: string,
  root: JsonNode,
  parsed: Parsed,
  headers: HttpRequest['headers'],
): Message | Unreadable {
  const { members } = root
  if (!members) return unreadable('The body must be one JSON-RPC message, not a batch.')
  if (hasLookalike(members, ['id', 'method', 'params'])) return unreadable('A key is in the wrong case.')

  const { method } = parsed
  const isReply = members.has('result') || members.has('error')
  if (isReply && method === undefined) return classified(replyMethod)
  if (isReply || typeof method !== 'string') return unreadable('The body is neither a request nor a reply.')

  const idNode = members.get('id')
  if (!idNode && method.startsWith(notificationPrefix)) return classified(method)
  const id = idNode && sourceOf(text, idNode)
  if (!id || !isSafeId(id)) return unreadable('A request needs an id that is a string or a 64-bit integer.')
  if (!isRequestMethod(method)) return unreadable('No request has this method.', id)

  const params = members.get('params')
  if (method === listenMethod) {
    // The proxy goes by this header when it sends a stream through the gateway agent.
    if (headers['mcp-method'] !== listenMethod)
      return unreadable(`${listenMethod} must be named in Mcp-Method too.`, id)
    if (params && hasLookalike(params.members, ['notifications']))
      return unreadable('A key is in the wrong case.', id)
    // The proxy takes a list's items for the filter's fields, in order.
    const filter = parsed.params?.notifications ?? {}
    if (Array.isArray(parsed.params) || !isRecord(filter))
      return unreadable('params and params.notifications must be objects.', id)
    const asked = askedFor(filter)
    return {
      ...classified(methodOfListen(asked), id),
      streams: true,
      about: followedResources(filter, asked),
    }
  }
  const uri = parsed.params?.uri
  if (method === 'resources/read' && params && isAppUri(uri) && !hasLookalike(params.members, ['uri']))
    return { kind: 'app', method, idJson: id, uri }
  if (taskMethods.includes(method)) {
    const [node, taskId] = [params?.members?.get('taskId'), parsed.params?.taskId]
    if (!params || !node || hasLookalike(params.members, ['taskId']) || typeof taskId !== 'string')
      return unreadable('A request about a task needs one params.taskId.', id)
    const naming = (other: string) => text.slice(0, node.start) + JSON.stringify(other) + text.slice(node.end)
    return { kind: 'task', method, idJson: id, taskId, naming }
  }
  if (classOfMethod(method) === 'other') {
    const about = namedContent(method, parsed.params)
    // Even a grant of the whole route does not open a prompt that awaits approval.
    if (method === 'prompts/get' && !about)
      return unreadable('A request for a prompt needs one params.name.', id)
    return { ...classified(method, id), about }
  }
  if (classOfMethod(method) !== 'call') return classified(method, id)

  const tool = parsed.params?.name
  if (!params || hasLookalike(params.members, ['name']) || !isToolName(tool)) {
    return unreadable(`A call needs one params.name of 1 to ${limits.toolNameLength} characters.`, id)
  }
  if (hasLookalike(params.members, ['arguments'])) return unreadable('A key is in the wrong case.', id)
  return { kind: 'call', method, tool, arguments: parsed.params?.arguments ?? {}, idJson: id }
}

/** Reads a request only if the proxy and every upstream must read it the same way. */
export function readMessage({ method, headers, size, body }: HttpRequest): Message | Unreadable {
  // Older proxies cut a body and report a size of 0, which only the client's own length gives away.
  const declared = Number(headers['content-length'] ?? body.length)
  if ((size !== 0 && size !== body.length) || declared !== body.length) {
    return unreadable('The gateway did not pass on the whole body.')
  }
  if (method === 'GET' || method === 'DELETE') {
    if (body.length > 0) return unreadable(`${method} takes no body.`)
    return method === 'GET' ? { ...classified(method), streams: true } : classified(method)
  }
  if (method !== 'POST') return unreadable('MCP uses POST, GET and DELETE only.')
  if (body.length === 0) return unreadable('The body is missing.')
  if (body.length > limits.mcpBodyBytes) return unreadable(`The body is over ${limits.mcpBodyBytes} bytes.`)
  if (!/^(identity)?$/i.test(headers['content-encoding'] ?? '')) return unreadable('The body is encoded.')
  if (!isUtf8(body)) return unreadable('The body is not UTF-8.')
  return readJsonRpc(body.toString(), headers)
}
