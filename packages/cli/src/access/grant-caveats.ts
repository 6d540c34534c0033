import type { Client, Resource, WriteResult } from '@toolplane/client'
import { caveatsOf } from '@toolplane/client/caveats'
import { limits } from '@toolplane/model/limits'
import { warn } from '../terminal/output.ts'
import { describe } from '../writing.ts'

type Ref = Omit<WriteResult['changes'][number], 'action'>

/** Past this, listing takes fewer round trips. */
const mostReadSingly = 20

const isGrant = ({ kind }: Pick<Ref, 'kind'>) => kind === 'ToolGrant' || kind === 'AgentGrant'
const nameOf = ({ kind, metadata }: Resource) => describe({ kind, ...metadata })

/** One line for each reason why grants among these may not do what they say. */
export function warnOfCaveats(resources: Resource[]): void {
  const found = new Map<string, { first: string; count: number }>()
  for (const grant of resources.filter(isGrant)) {
    for (const { message } of caveatsOf(grant)) {
      const { first = nameOf(grant), count = 0 } = found.get(message) ?? {}
      found.set(message, { first, count: count + 1 })
    }
  }
  for (const [message, { first, count }] of found)
    warn(`warning: ${first}${count > 1 ? ` and ${count - 1} more` : ''}: ${message}`)
}

async function readBack(client: Client, refs: Ref[]): Promise<Resource[]> {
  if (refs.length <= mostReadSingly)
    return Promise.all(refs.map(({ kind, name, namespace }) => client.get(kind, name, { namespace })))
  const wanted = new Set(refs.map(describe))
  const grants: Resource[] = []
  const lists = new Map(refs.map((ref) => [`${ref.kind} ${ref.namespace}`, ref]))
  for (const { kind, namespace } of lists.values()) {
    for await (const grant of client.listAll(kind, { namespace, limit: limits.pageSize }))
      if (wanted.has(nameOf(grant))) grants.push(grant)
  }
  return grants
}

/** They are stored, so a failure to read them back is no failure of the command. */
export const warnOfWrittenGrants = (client: Client, written: Ref[]): Promise<void> =>
  readBack(client, written.filter(isGrant)).then(warnOfCaveats, () => {})
