import type { Client } from '@modelcontextprotocol/client'
import { type ContentKind, type Definition, readContent, readInstructions } from '@toolplane/model'
import { z } from 'zod'

// Resources are not catalogued, since they may be all of a server's data.
const lists = [
  { name: 'prompts', capability: 'prompts', method: 'prompts/list', field: 'prompts', kind: 'prompt' },
  {
    name: 'resources',
    capability: 'resources',
    method: 'resources/list',
    field: 'resources',
    kind: undefined,
  },
  {
    name: 'resource templates',
    capability: 'resources',
    method: 'resources/templates/list',
    field: 'resourceTemplates',
    kind: 'template',
  },
] as const

export interface OtherLists {
  /** The names of those that go on past their first page. */
  paged: string[]
  /** A kind whose list failed is absent, so that the catalog keeps what it has. */
  content: Partial<Record<ContentKind, Definition[]>>
}

const page = z.record(z.string(), z.unknown())

/** Reads the first page of each, which is all that the proxy shows. It fills `found` as it goes, since time may run out. */
export async function readOtherLists(client: Client, found: OtherLists): Promise<void> {
  const instructions = client.getInstructions()
  found.content.instructions = instructions ? [readInstructions(instructions) ?? []].flat() : []
  for (const { name, capability, method, field, kind } of lists) {
    const answer: z.infer<typeof page> = client.getServerCapabilities()?.[capability]
      ? await client.request({ method }, page).catch(() => ({}))
      : { [field]: [] }
    if (typeof answer.nextCursor === 'string' && answer.nextCursor) found.paged.push(name)
    const items = answer[field]
    if (kind && Array.isArray(items))
      found.content[kind] = items.flatMap((item) => readContent(kind, item) ?? [])
  }
}
