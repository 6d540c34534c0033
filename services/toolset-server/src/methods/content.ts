// Prompts, resources, completions and tasks: each request goes to the route that its name says.
import { ProtocolErrorCode } from '@modelcontextprotocol/server'
import { readToolsetToolName } from '@toolplane/model'
import { Failure, MemberError } from '../members/failure.ts'
import { type Fields, fieldsOf, json, objectText } from '../protocol/json-text.ts'
import { readToolsetTaskId, readToolsetUri, withLinks, withToolsetUris } from '../protocol/member-names.ts'
import { invalidParams, type RpcError, requiredString } from '../protocol/messages.ts'
import type { Visit } from '../visit.ts'
import { forward, NoSuchMember } from './forward.ts'
import { findListed } from './merged-lists.ts'

/** Where a name leads, and what to say if that is nowhere. */
export interface Target {
  serverId?: string
  own?: string
  unknown: RpcError
}

async function promptNamed(visit: Visit, name: string): Promise<Target> {
  const plain = readToolsetToolName(name)
  const found = plain
    ? { serverId: plain.serverId, own: plain.tool }
    : await findListed(visit, 'prompts', name)
  return { ...found, unknown: invalidParams(`Unknown prompt: ${name}`) }
}

/**
 * An upstream's own URI, as a result's text may hold, leads somewhere only for a caller with one route.
 * Lists cannot say whose it is, since any server can list any URI.
 */
export function resourceAt({ offer }: Visit, uri: string): Target {
  const unknown = invalidParams(`Unknown resource: ${uri}`)
  const given = readToolsetUri(uri)
  if (given) return { serverId: given.serverId, own: given.uri, unknown }
  const [only, other] = offer.shares
  return { serverId: other ? undefined : only?.member.serverId, own: uri, unknown }
}

export async function forwardTo(
  visit: Visit,
  { serverId, unknown }: Target,
  method: string,
  params: Fields,
  signal?: AbortSignal,
) {
  if (serverId === undefined) throw unknown
  return forward(visit, { serverId, method, params, signal }).catch((error) => {
    throw error instanceof NoSuchMember ? unknown : error
  })
}

export async function getPrompt(visit: Visit, params: Fields): Promise<Fields> {
  const target = await promptNamed(visit, requiredString(params, 'name'))
  return forwardTo(visit, target, 'prompts/get', { ...params, name: json(target.own) })
}

export async function readResource(visit: Visit, params: Fields): Promise<Fields> {
  const uri = requiredString(params, 'uri')
  const target = resourceAt(visit, uri)
  const result = await forwardTo(visit, target, 'resources/read', { ...params, uri: json(target.own) })
  const { contents } = result
  if (!contents || !target.serverId || target.own === uri) return result
  return { ...result, contents: withToolsetUris(target.serverId, contents, ['*', 'uri']) }
}

const noCompletions = { completion: json({ values: [] }) }

/** A Toolset offers completions, which not each of its servers does. */
export async function complete(visit: Visit, params: Fields): Promise<Fields> {
  const ref = fieldsOf(params.ref)
  const [field, locate] = ref.type === '"ref/prompt"' ? ['name', promptNamed] : ['uri', resourceAt]
  const target = await locate(visit, requiredString(ref, field))
  const sent = { ...params, ref: objectText({ ...ref, [field]: json(target.own) }) }
  return forwardTo(visit, target, 'completion/complete', sent).catch((error) => {
    const code = error instanceof MemberError ? error.code : error instanceof Failure && error.error.code
    if (error === target.unknown || code === ProtocolErrorCode.MethodNotFound) return noCompletions
    throw error
  })
}

export const onTask =
  (method: string) =>
  async (visit: Visit, params: Fields): Promise<Fields> => {
    const given = requiredString(params, 'taskId')
    const { serverId = '', taskId } = readToolsetTaskId(given) ?? {}
    const unknown = invalidParams(`Unknown task: ${given}`)
    const task = await forwardTo(visit, { serverId, unknown }, method, { ...params, taskId: json(taskId) })
    return task.result ? { ...task, result: objectText(withLinks(serverId, fieldsOf(task.result))) } : task
  }
