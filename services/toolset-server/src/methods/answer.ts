import { type LoggingLevel, ProtocolErrorCode, type ServerCapabilities } from '@modelcontextprotocol/server'
import { modernVersion } from '@toolplane/gateway-protocol'
import { shortHash } from '@toolplane/model'
import { Failure, MemberError } from '../members/failure.ts'
import { type ListName, lists } from '../members/listings.ts'
import { type Fields, json, objectText, stringOf } from '../protocol/json-text.ts'
import { invalidParams, RpcError } from '../protocol/messages.ts'
import { logLevels, resultFor } from '../protocol/translate.ts'
import { callInSearch, searchDefinitions } from '../search/search-tools.ts'
import type { Visit } from '../visit.ts'
import { complete, getPrompt, onTask, readResource } from './content.ts'
import { mergedList } from './merged-lists.ts'
import { subscribe, unsubscribe } from './subscriptions.ts'
import { callTool, ToolError } from './tools.ts'

/** The same for everyone, since a grant may bring any of it in the middle of a session. */
export const capabilities: ServerCapabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
}

/** A result, or a list whose items are already written. */
type Answer = Fields | [name: ListName, items: Buffer[]]

type Method = (visit: Visit, params: Fields) => Answer | Promise<Answer>

const list =
  (name: ListName): Method =>
  async (visit) => {
    const { context, toolset, client, offer } = visit
    if (name === 'tools' && !client.fleeting) context.listed.set(client.key, offer.digest)
    if (name === 'tools' && toolset.search)
      return { tools: json(searchDefinitions(visit, context.directory.leased())) }
    const parts = await mergedList(visit, name, { mayLag: true })
    return [name, parts.map((part) => part.bytes(client.modern))]
  }

function setLevel({ context, visitor, client }: Visit, params: Fields): Fields {
  const logLevel = stringOf(params.level) as LoggingLevel
  if (!logLevels.includes(logLevel)) throw invalidParams(`level must be one of ${logLevels.join(', ')}.`)
  context.states.set(visitor, client.key, { logLevel })
  return {}
}

const common: [string, Method][] = [
  ...Object.entries(lists).map(([name, { method }]): [string, Method] => [method, list(name as ListName)]),
  ['tools/call', (visit, params) => (visit.toolset.search ? callInSearch : callTool)(visit, params)],
  ['prompts/get', getPrompt],
  ['resources/read', readResource],
  ['completion/complete', complete],
]

const legacyMethods = new Map<string, Method>([
  ...common,
  ['ping', () => ({})],
  ['logging/setLevel', setLevel],
  ['resources/subscribe', subscribe],
  ['resources/unsubscribe', unsubscribe],
])

const discovery = {
  supportedVersions: json([modernVersion]),
  capabilities: json({ ...capabilities, extensions: { 'io.modelcontextprotocol/tasks': {} } }),
}

const modernMethods = new Map<string, Method>([
  ...common,
  ['server/discover', () => discovery],
  ...['tasks/get', 'tasks/update', 'tasks/cancel'].map((method): [string, Method] => [
    method,
    onTask(method),
  ]),
])

export const cancelAddress = ({ client }: Visit, id: string): string =>
  `${client.key} cancel ${shortHash(json(JSON.parse(id)))}`

function write({ context, visitor, client, reply }: Visit, id: string, method: string, answer: Answer): void {
  if (Array.isArray(answer)) {
    const [name, items] = answer
    const rest = objectText(resultFor(client, method, {})).slice(1)
    const between = items.flatMap((bytes, index) => (index > 0 ? [',', bytes] : [bytes]))
    const opening = `{"jsonrpc":"2.0","id":${id},"result":{"${name}":[`
    reply.answerWith([opening, ...between, `]${rest === '}' ? '' : ','}${rest}}`])
    return
  }
  const result = objectText(resultFor(client, method, answer))
  // A slow client keeps it in memory.
  const held = context.quotas.bytes.open(visitor.owner)
  if (!held.set(result.length)) {
    const { message } = RpcError.overLimit('bytes', context.quotas.bytes)
    throw new RpcError(
      ProtocolErrorCode.InternalError,
      `The request was carried out, but its result was dropped. ${message}`,
    )
  }
  reply.whenClosed(() => held.set(0))
  reply.answer({ id, result })
}

function writeFailure(
  visit: Visit,
  id: string,
  method: string,
  error: unknown,
): 'answered' | 'refused' | 'failed' {
  const { client, reply } = visit
  if (error instanceof ToolError) {
    write(visit, id, method, error.result)
    return error.outcome
  }
  if (error instanceof MemberError) {
    const lacking = client.modern && error.code === ProtocolErrorCode.MissingRequiredClientCapability
    reply.answer({ id, error: error.text }, lacking ? 400 : 200)
    return 'answered'
  }
  if (error instanceof Failure) {
    const { code, data } = error.error
    const known = Number.isInteger(code) ? Number(code) : ProtocolErrorCode.InternalError
    reply.answer({ id, error: new RpcError(known, error.message, 200, data).text })
    return error.reason ? 'refused' : 'failed'
  }
  if (!(error instanceof RpcError)) throw error
  reply.answer({ id, error: error.text })
  return 'refused'
}

/** Answers a request from a caller who may connect. What goes wrong is said with status 200, which ends no session. */
export async function answer(visit: Visit, id: string, method: string, params: Fields): Promise<void> {
  const { context, client, reply } = visit
  const serve = (client.modern ? modernMethods : legacyMethods).get(method)
  if (!serve)
    throw new RpcError(ProtocolErrorCode.MethodNotFound, 'Method not found', client.modern ? 404 : 200)
  const began = performance.now()
  const stopListening = client.modern
    ? undefined
    : context.mailbox.listen(cancelAddress(visit, id), () => reply.abandon('cancelled'))
  let outcome = 'answered'
  try {
    write(visit, id, method, await serve(visit, params))
  } catch (error) {
    outcome = writeFailure(visit, id, method, error)
  } finally {
    stopListening?.()
  }
  context.metrics.requests.observe(
    { method, outcome: reply.ending ? 'abandoned' : outcome },
    (performance.now() - began) / 1000,
  )
}
