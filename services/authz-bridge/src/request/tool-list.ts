import { hash } from 'node:crypto'
import { outlineJson, sourceOf } from '@toolplane/gateway-protocol'
import { type Definition, isToolName, lengthOf, limits, readDefinition } from '@toolplane/model'
import { once } from 'es-toolkit'
import { LRUCache } from 'lru-cache'

type Keep = (position: number) => boolean

export interface ToolList {
  /** Equal for equal lists. */
  id: string
  /** Of the tools that have a name which a call could carry. */
  names: string[]
  /** One for each of `names`. */
  definitions(): Definition[]
  /** The same result with only these of `names`, and then `more`. Definitions are copied as text, so no number is rounded. */
  keeping(keep: Keep, more?: Definition[]): string
  /** The same, but with no text that a digest does not cover. */
  keepingVerified(keep: Keep, more?: Definition[]): string
}

export const protocolFields = ['resultType', 'ttlMs']

function readToolList(id: string, text: string): ToolList {
  const { members } = outlineJson(text, 3)
  const items = members?.get('tools')?.items
  if (!members || !items) throw new SyntaxError('it holds no list of tools')
  if (items.length > limits.toolsPerList)
    throw new RangeError(`The upstream lists over ${limits.toolsPerList} tools.`)
  const tools = items.flatMap((node) => {
    const nameNode = node.members?.get('name')
    const name: unknown = nameNode && JSON.parse(sourceOf(text, nameNode))
    return isToolName(name) ? { name, json: sourceOf(text, node) } : []
  })
  const names = tools.map(({ name }) => name)
  if (lengthOf(names) > limits.nameCharactersPerList)
    throw new RangeError(`The upstream's tool names have over ${limits.nameCharactersPerList} characters.`)
  const others = [...members]
    .filter(([key]) => !['tools', 'cacheScope', 'nextCursor'].includes(key))
    .map(([key, node]) => ({ key, json: `${JSON.stringify(key)}:${sourceOf(text, node)},` }))
  const definitions = once(() => tools.map((tool) => readDefinition(JSON.parse(tool.json)) ?? tool))
  const joined = (parts: { json: string }[], separator: string) =>
    parts.map(({ json }) => json).join(separator)
  // The list is one caller's, so no shared cache may hand it to another.
  const result = (fields: typeof others, all: Definition[], keep: Keep, more: Definition[] = []) =>
    `{${joined(fields, '')}"cacheScope":"private","tools":[${joined(
      [...all.filter((_, position) => keep(position)), ...more],
      ',',
    )}]}`
  return {
    id,
    names,
    definitions,
    keeping: (keep, more) => result(others, tools, keep, more),
    keepingVerified: (keep, more) =>
      result(
        others.filter(({ key }) => protocolFields.includes(key)),
        definitions(),
        keep,
        more,
      ),
  }
}

// Of lists as they arrive. What is kept of each takes up to four times that.
const cacheBytes = 4 * 1024 * 1024

/** Reads the result of `tools/list`, as the proxy serialised it, and throws on anything else. Most lists repeat. */
export function toolListReader(): (result: Buffer) => ToolList {
  const lists = new LRUCache<string, ToolList>({ maxSize: cacheBytes })
  return (result) => {
    const id = hash('sha256', result)
    const known = lists.get(id)
    if (known) return known
    const list = readToolList(id, result.toString())
    lists.set(id, list, { size: result.length + 1000 })
    return list
  }
}
