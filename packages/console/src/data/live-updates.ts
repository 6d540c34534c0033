import { focusManager } from '@tanstack/react-query'
import type { Client } from '@toolplane/client'
import { delay } from 'es-toolkit'
import { useEffect, useState, useSyncExternalStore } from 'react'
import { present, queryClient } from './query-client.ts'

const restMs = 500
const reconnectMs = 5000
const ofPresent = { queryKey: [present] }

let outdated = false
let refreshing = false

/** However fast changes come, reads run one round at a time, and rest at least as long as they took. */
export async function refresh(): Promise<void> {
  outdated = true
  if (refreshing) return
  refreshing = true
  while (outdated) {
    // A read that is under way may have been answered before the change.
    outdated = queryClient.isFetching(ofPresent) > 0
    const startedAt = performance.now()
    await queryClient.invalidateQueries(ofPresent, { cancelRefetch: false })
    await delay(Math.max(restMs, performance.now() - startedAt))
  }
  refreshing = false
}

/** Keeps what is on screen current, and says whether it is. */
export function useLiveUpdates(client: Client): boolean {
  const [connected, setConnected] = useState(true)
  // A browser has six connections for a host, so hidden tabs give theirs up.
  const visible = useSyncExternalStore(focusManager.subscribe, () => focusManager.isFocused())
  useEffect(() => {
    if (!visible) return
    const leaving = new AbortController()
    const { signal } = leaving
    const onDisconnect = () => setConnected(false)
    async function follow() {
      try {
        for await (const _ of client.events({ status: true, signal, onDisconnect })) {
          setConnected(true)
          void refresh()
        }
      } catch {
        onDisconnect()
        // The reads will show what is wrong.
        void refresh()
        await delay(reconnectMs)
        if (!signal.aborted) void follow()
      }
    }
    void follow()
    return () => leaving.abort()
  }, [client, visible])
  return connected
}
