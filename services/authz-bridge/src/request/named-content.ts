import type { JsonNode } from '@toolplane/gateway-protocol'
import {
  asksForListChanges,
  type ContentAction,
  contentOfMethod,
  foldCase,
  isRecord,
  lengthOf,
  limits,
} from '@toolplane/model'

/** Whether an object has another key that an upstream may take for one of these. */
export function hasLookalike(keys: JsonNode['members'] | Record<string, unknown>, names: string[]): boolean {
  for (const key of keys instanceof Map ? keys.keys() : Object.keys(keys ?? {})) {
    if (names.includes(key)) continue
    const folded = foldCase(key)
    if (names.some((name) => name.toLowerCase() === folded)) return true
  }
  return false
}

const fieldOf = (object: unknown, key: string): unknown =>
  isRecord(object) && !hasLookalike(object, [key]) ? object[key] : undefined

const areTexts = (items: unknown[]): items is string[] =>
  items.length <= limits.subscriptionsPerStream &&
  items.every((item) => typeof item === 'string') &&
  lengthOf(items) <= limits.ruledCharactersPerCall

const naming = (content: ContentAction['content'], names: unknown[]): ContentAction | undefined =>
  areTexts(names) ? { content, names } : undefined

function inCompletion(params: unknown): ContentAction | undefined {
  const ref = fieldOf(params, 'ref')
  const type = fieldOf(ref, 'type')
  if (type === 'ref/prompt') return naming('prompts', [fieldOf(ref, 'name')])
  const about = type === 'ref/resource' ? naming('resources', [fieldOf(ref, 'uri')]) : undefined
  if (!about || !isRecord(params) || hasLookalike(params, ['context'])) return undefined
  const { context = {} } = params
  if (!isRecord(context) || hasLookalike(context, ['arguments'])) return undefined
  const values = [fieldOf(fieldOf(params, 'argument'), 'value'), ...Object.values(context.arguments ?? {})]
  return areTexts(values) ? { ...about, values } : undefined
}

/** The prompt or resource that a request is about. If that is in doubt there is none, and it takes the whole route. */
export function namedContent(method: string, params: unknown): ContentAction | undefined {
  if (method === 'completion/complete') return inCompletion(params)
  const content = contentOfMethod(method)
  return content && naming(content, [fieldOf(params, content === 'prompts' ? 'name' : 'uri')])
}

const subscriptions = 'resourceSubscriptions'

/** The resources that a `subscriptions/listen` follows, if it asks for nothing else but list changes. */
export function followedResources(
  filter: Record<string, unknown>,
  asked: string[],
): ContentAction | undefined {
  const uris = fieldOf(filter, subscriptions)
  const others = asked.filter((name) => name !== subscriptions)
  return asked.includes(subscriptions) && Array.isArray(uris) && asksForListChanges(others)
    ? naming('resources', uris)
    : undefined
}
