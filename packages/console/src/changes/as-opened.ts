import { useQuery } from '@tanstack/react-query'
import type { Client } from '@toolplane/client'
import { createContext, useContext, useEffect, useEffectEvent, useId, useState } from 'react'
import { queryClient } from '../data/query-client.ts'
import { useSession } from '../session/session.ts'

/** Counts rereads. A form and its flow both render when it moves, so the flow never plans from the older form. */
export const Rereads = createContext<[count: number, set: (count: number) => void]>([0, () => {}])

/** Reads the present once, so that what someone reviews or edits never changes under them. */
export function useAsOpened<Data>(read: (client: Client) => Promise<Data>) {
  const { client } = useSession()
  useContext(Rereads)
  return useQuery({
    queryKey: ['opened', useId()],
    queryFn: () => read(client),
    staleTime: Infinity,
    gcTime: 0,
  })
}

/** `reread` reads all of that again, and calls `then` once the form shows it. */
export function useReread(then: () => void) {
  const [count, setCount] = useContext(Rereads)
  const [awaited, setAwaited] = useState<number>()
  const onReread = useEffectEvent(() => {
    setAwaited(undefined)
    then()
  })
  useEffect(() => {
    if (count === awaited) onReread()
  }, [count, awaited])
  async function reread() {
    setAwaited(count + 1)
    await queryClient.refetchQueries({ queryKey: ['opened'] })
    setCount(count + 1)
  }
  return { reread, rereading: awaited !== undefined }
}
