import { useQuery } from '@tanstack/react-query'
import type { Client } from '@toolplane/client'
import { useId } from 'react'
import { useSession } from '../session/session.ts'

/** Reads the present once, so that what someone reviews or edits never changes under them. */
export function useAsOpened<Data>(read: (client: Client) => Promise<Data>) {
  const { client } = useSession()
  return useQuery({
    queryKey: ['opened', useId()],
    queryFn: () => read(client),
    staleTime: Infinity,
    gcTime: 0,
  })
}
