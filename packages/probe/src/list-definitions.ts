import type { Client } from '@modelcontextprotocol/client'
import { type Definition, limits, readDefinition, toolFault } from '@toolplane/model'
import { z } from 'zod'
import { ProbeRefusal } from './failure.ts'

// The client's own `listTools` drops fields and whole tools that a proxy passes on, which would change digests.
const page = z.object({ tools: z.array(z.unknown()), nextCursor: z.string().nullish() })

export interface Listing {
  tools: Definition[]
  /** Those of `tools` that the first page lacks. */
  later: Definition[]
  /** Items that the proxy cannot read. They are not among `tools`. */
  unreadable: { name?: string; fault: string; onFirstPage: boolean }[]
}

/** Every page of an upstream's list, as the upstream wrote it. */
export async function listDefinitions(client: Client): Promise<Listing> {
  const listing: Listing = { tools: [], later: [], unreadable: [] }
  if (!client.getServerCapabilities()?.tools) return listing
  const [seen, cursors] = [new Set<string>(), new Set<string>()]
  const isNew = (text: string) => seen.size < seen.add(text).size

  function take(item: unknown, onFirstPage: boolean): void {
    const fault = toolFault(item)
    if (fault) {
      const { name } = readDefinition({ name: Object(item).name }) ?? {}
      if (isNew(`${fault} ${name}`)) listing.unreadable.push({ name, fault, onFirstPage })
      return
    }
    const tool = readDefinition(item)
    if (!tool || !isNew(tool.digest ?? ` ${tool.name}`)) return
    listing.tools.push(tool)
    if (!onFirstPage) listing.later.push(tool)
  }

  let cursor: string | undefined
  for (let pages = 0, barren = 0; pages < limits.probePages; pages++) {
    const asking = client.request({ method: 'tools/list', params: { cursor } }, page)
    // An empty cursor is a valid one, yet many servers mean the end by it.
    const answer = await (cursor === '' ? asking.catch(() => undefined) : asking)
    const before = seen.size
    for (const item of answer?.tools ?? []) take(item, pages === 0)
    barren = seen.size > before ? 0 : barren + 1
    const next = answer?.nextCursor
    // A server that keeps its place in the session may give one cursor for every page.
    if (next == null || (barren > 0 && cursors.has(next)) || barren === limits.probeBarrenPages)
      return listing
    cursors.add(next)
    cursor = next
  }
  throw new ProbeRefusal('UpstreamNotMcp', `the upstream's list has over ${limits.probePages} pages`)
}
