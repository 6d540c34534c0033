import type { Client } from '@modelcontextprotocol/client'
import { z } from 'zod'

const lists = [
  { name: 'prompts', capability: 'prompts', method: 'prompts/list' },
  { name: 'resources', capability: 'resources', method: 'resources/list' },
  { name: 'resource templates', capability: 'resources', method: 'resources/templates/list' },
] as const

const withMore = z.object({ nextCursor: z.string().min(1) })

/** Which of an upstream's other lists go on past their first page. */
export async function otherPagedLists(client: Client): Promise<string[]> {
  const paged: string[] = []
  for (const { name, capability, method } of lists) {
    if (!client.getServerCapabilities()?.[capability]) continue
    if (await client.request({ method }, withMore).catch(() => false)) paged.push(name)
  }
  return paged
}
