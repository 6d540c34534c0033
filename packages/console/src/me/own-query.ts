import { useQuery } from '@tanstack/react-query'
import type { Client } from '@toolplane/client'
import { present } from '../data/query-client.ts'
import { useSession } from '../session/session.ts'

/** Reads something of the reader's own. It polls, since the stream of changes takes a role where they happen. */
export function useOwn<Data>(
  key: unknown[],
  read: (client: Client, call: { signal: AbortSignal }) => Promise<Data>,
  everyMs = 5000,
) {
  const { client } = useSession()
  return useQuery({
    queryKey: [present, 'own', ...key],
    queryFn: ({ signal }) => read(client, { signal }),
    refetchInterval: everyMs,
  })
}
