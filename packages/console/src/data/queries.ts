import { useQuery } from '@tanstack/react-query'
import type { Client, Kind, Resource } from '@toolplane/client'
import { keyOf, limits, splitKey } from '@toolplane/model/schemaless'
import { useSession } from '../session/session.ts'
import { useAsOf } from './address.ts'
import { present } from './query-client.ts'

export const limit = limits.pageSize

interface Moment {
  asOf?: string
  signal: AbortSignal
}

/** Reads something as of the console's revision, and keeps it current when that is the present. */
export function useRead<Data>(key: unknown[], read: (client: Client, moment: Moment) => Promise<Data>) {
  const { client } = useSession()
  const asOf = useAsOf()
  return useQuery({
    queryKey: [asOf === undefined ? present : { asOf }, ...key],
    queryFn: ({ signal }) => read(client, { asOf, signal }),
  })
}

/** A paged answer as one page. */
export async function allPages<Page extends { items: unknown[]; next: string | null }>(
  read: (page: { limit: number; cursor?: string }) => Promise<Page>,
): Promise<Page> {
  const whole = await read({ limit })
  while (whole.next) {
    const { items, next } = await read({ limit, cursor: whole.next })
    whole.items.push(...items)
    whole.next = next
  }
  return whole
}

export const resourceKey = ({ metadata: { namespace = '', name } }: Resource) => keyOf({ namespace, name })

export const useObjects = <K extends Kind>(kind: K, namespace?: string) =>
  useRead(['objects', kind, namespace], async (client, moment) => {
    return (await allPages((page) => client.list(kind, { namespace, ...moment, ...page }))).items
  })

export function useObject<K extends Kind>(kind: K, key: string) {
  const { namespace, name } = splitKey(key)
  return useRead(['object', kind, key], (client, moment) => client.get(kind, name, { namespace, ...moment }))
}

/** Its tools, or with `all` its prompts, resource templates and instructions too. */
export function useCatalog(route: string, all?: true) {
  const { namespace, name } = splitKey(route)
  return useRead(['tools', route, all], (client, moment) =>
    allPages((page) => client.tools(name, { namespace, all, ...moment, ...page })),
  )
}

export const useLatestRevision = () => {
  const { client } = useSession()
  return useQuery({
    queryKey: [present, 'latest'],
    queryFn: async () => (await client.revisions({ limit: 1 })).items[0]?.revision ?? 0,
  })
}

/** The revision that the console is as of; null in the present. */
export const useViewedRevision = () =>
  useRead(['revision'], async (client, { asOf, signal }) =>
    asOf === undefined ? null : client.revision(Number(asOf), { signal }),
  )
