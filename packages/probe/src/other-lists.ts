import type { Client } from '@modelcontextprotocol/client'
import pTimeout from 'p-timeout'
import { z } from 'zod'

const lists = [
  { name: 'prompts', capability: 'prompts', method: 'prompts/list' },
  { name: 'resources', capability: 'resources', method: 'resources/list' },
  { name: 'resource templates', capability: 'resources', method: 'resources/templates/list' },
] as const

const withMore = z.object({ nextCursor: z.string().min(1) })

const patienceMs = 2000

/** Which of an upstream's other lists go on past their first page, as far as it soon says. */
export async function otherPagedLists(client: Client): Promise<string[]> {
  const offered = lists.filter(({ capability }) => client.getServerCapabilities()?.[capability])
  const found = await Promise.all(
    offered.map(({ name, method }) =>
      // The client's own timeout would send a cancellation, which some servers do not survive.
      pTimeout(client.request({ method }, withMore), { milliseconds: patienceMs }).then(
        () => name,
        () => [],
      ),
    ),
  )
  return found.flat()
}
