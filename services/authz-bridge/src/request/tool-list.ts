import { outlineJson, sourceOf } from './json-outline.ts'
import { isToolName } from './read-message.ts'

export interface ToolList {
  /** Of the tools that have a name which a call could carry. */
  names: string[]
  /** The same result with only these of `names`. Definitions are copied as text, so no number is rounded. */
  keeping(keep: (position: number) => boolean): string
}

/** Reads the result of `tools/list`, as the proxy serialised it. Throws on anything else. */
export function readToolList(text: string): ToolList {
  const { members } = outlineJson(text, 3)
  const items = members?.get('tools')?.items
  if (!members || !items) throw new SyntaxError('it holds no list of tools')
  const tools = items.flatMap((node) => {
    const nameNode = node.members?.get('name')
    const name: unknown = nameNode && JSON.parse(sourceOf(text, nameNode))
    return isToolName(name) ? { name, node } : []
  })
  const others = [...members]
    .filter(([key]) => key !== 'tools' && key !== 'cacheScope')
    .map(([key, node]) => `${JSON.stringify(key)}:${sourceOf(text, node)},`)
  return {
    names: tools.map(({ name }) => name),
    keeping(keep) {
      const kept = tools.filter((_, position) => keep(position)).map(({ node }) => sourceOf(text, node))
      // The list is one caller's, so no shared cache may hand it to another.
      return `{${others.join('')}"cacheScope":"private","tools":[${kept.join(',')}]}`
    },
  }
}
