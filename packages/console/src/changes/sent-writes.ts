// Writes whose outcome their sender has not yet seen. They are kept with the tab, to outlast a reload and a sign-in.
import { useSyncExternalStore } from 'react'

const storageKey = 'toolplane.writes'

export interface SentWrite {
  /** Its Idempotency-Key, by which the API knows whether it was stored. */
  key: string
  sender: string
  /** What it changes, in words. */
  asked: string
  revision?: number
  /** Why the API stored nothing. */
  refusal?: string
  /** This page is still waiting for its answer. */
  sending?: boolean
  /** Its own panel shows it. */
  inPanel?: boolean
}

let writes: SentWrite[] = JSON.parse(sessionStorage.getItem(storageKey) ?? '[]')
const listeners = new Set<() => void>()

function store(all: SentWrite[]): void {
  writes = all
  for (const listener of listeners) listener()
  try {
    sessionStorage.setItem(storageKey, JSON.stringify(all.map(({ sending, inPanel, ...lasting }) => lasting)))
  } catch {
    // The storage is full. This page still has them.
  }
}

function subscribe(listener: () => void) {
  listeners.add(listener)
  return () => listeners.delete(listener)
}

export const useSentWrites = (): SentWrite[] => useSyncExternalStore(subscribe, () => writes)

export const isSettled = ({ revision, refusal }: SentWrite): boolean => (revision ?? refusal) !== undefined

export const isAnySending = (): boolean => writes.some(({ sending }) => sending)

export const forgetWrites = (which: (write: SentWrite) => unknown): void =>
  store(writes.filter((write) => !which(write)))

/** It takes the place of earlier tries at the same change. */
export const addWrite = (write: SentWrite): void =>
  store([...writes.filter(({ asked, sending }) => sending || asked !== write.asked), write])

export const updateWrite = (key: string, news: Partial<SentWrite>): void =>
  store(writes.map((write) => (write.key === key ? { ...write, ...news } : write)))
