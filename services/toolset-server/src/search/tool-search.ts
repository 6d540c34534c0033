import { limits } from '@toolplane/model'
import { words } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import MiniSearch from 'minisearch'
import { stemmer } from 'stemmer'

/** Tools that one route lists to a caller, by listed name. */
export interface Searchable {
  items: ReadonlyMap<string, { json: string }>
  digest(): string
}

interface Definition {
  title?: string
  description?: string
  inputSchema: { properties?: Record<string, { description?: unknown } | null> }
}

// MiniSearch favours what matches the most words of a query, however common they are.
const stopWords = new Set(
  words(`a an and are as at be by can do for from have how i in is it me my of on or please that the this to what
    with you your`),
)

function documentOf(name: string, json: string) {
  const { title = '', description = '', inputSchema }: Definition = JSON.parse(json)
  const inputs = Object.entries(inputSchema.properties ?? {}).map(
    ([key, input]) => `${key} ${typeof input?.description === 'string' ? input.description : ''}`,
  )
  const cut = (text: string) => text.slice(0, limits.searchedCharacters)
  return {
    id: name,
    name: cut(`${name} ${title}`),
    description: cut(description),
    inputs: cut(inputs.join(' ')),
  }
}

async function indexOf(documents: ReturnType<typeof documentOf>[]): Promise<MiniSearch> {
  const index = new MiniSearch({
    fields: ['name', 'description', 'inputs'],
    tokenize: (text) => words(text),
    processTerm: (term) => !stopWords.has(term.toLowerCase()) && stemmer(term),
    searchOptions: { boost: { name: 2, inputs: 0.5 } },
  })
  await index.addAllAsync(documents, { chunkSize: 50 })
  return index
}

/** An index holds exactly the tools of those who search it, so no score depends on a tool that they may not see. */
export class ToolSearch {
  readonly #indexes = new LRUCache<string, Promise<MiniSearch>>({ maxSize: limits.indexedTools })

  /** Gives listed names, best first. */
  async rank(parts: Searchable[], query: string, limit: number): Promise<string[]> {
    const key = parts.map((part) => part.digest()).join()
    let index = this.#indexes.get(key)
    if (!index) {
      const documents = parts.flatMap(({ items }) =>
        [...items].map(([name, { json }]) => documentOf(name, json)),
      )
      index = indexOf(documents)
      this.#indexes.set(key, index, { size: Math.min(documents.length + 10, limits.indexedTools) })
    }
    return (await index)
      .search(query)
      .slice(0, limit)
      .map(({ id }) => id)
  }
}
