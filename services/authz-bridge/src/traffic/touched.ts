import {
  argumentAt,
  type DecisionRecord,
  isRecord,
  loggedArgument,
  loggedText,
  loggedUris,
} from '@toolplane/model'
import type { Message } from '../request/read-message.ts'

const textOf = (value: unknown) => (typeof value === 'string' ? loggedText(value) : undefined)

/** The prompt or the resource that a request names. */
export function namedBy({
  method,
  params,
  streams,
}: Message): Pick<DecisionRecord, 'prompt' | 'resource'> | undefined {
  if (!params) return undefined
  if (method === 'prompts/get') return { prompt: textOf(params.name) }
  if (method === 'completion/complete' && isRecord(params.ref))
    return params.ref.type === 'ref/prompt'
      ? { prompt: textOf(params.ref.name) }
      : { resource: textOf(params.ref.uri) }
  if (!method.startsWith('resources/')) return undefined
  // Any other field is ignored by the upstream, so it could be a decoy.
  if (!streams) return { resource: textOf(params.uri) }
  const uris = isRecord(params.notifications) ? params.notifications.resourceSubscriptions : undefined
  const listed = Array.isArray(uris) ? uris.filter((uri) => typeof uri === 'string') : []
  return listed.length > 0 ? { resource: loggedUris(listed) } : undefined
}

export function argumentsOf({ params }: Message, names: string[]): DecisionRecord['arguments'] {
  const found = names.flatMap((name) => {
    const value = argumentAt(params?.arguments, name)
    return value === undefined ? [] : [[name, loggedArgument(value)]]
  })
  return found.length > 0 ? Object.fromEntries(found) : undefined
}
