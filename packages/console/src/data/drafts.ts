import { useEffect, useState } from 'react'
import { useLocation } from 'wouter'
import { usePanel } from './address.ts'

// What is typed into the open form is kept with the tab, since a sign-in leaves the page and comes back.

const storageKey = 'toolplane.draft'

interface Draft {
  /** Who typed it, and into which page and panel. */
  scope: string
  values: Record<string, unknown>
}

let scope = ''

const stored = (): Draft | null => JSON.parse(sessionStorage.getItem(storageKey) ?? 'null')

function values(): Draft['values'] {
  const draft = stored()
  return draft?.scope === scope ? draft.values : {}
}

function keep(name: string, value: unknown): void {
  try {
    sessionStorage.setItem(storageKey, JSON.stringify({ scope, values: { ...values(), [name]: value } }))
  } catch {
    // The storage is full. The form still has the value.
  }
}

export const hasDraft = (): boolean => Object.keys(values()).length > 0

export const discardDraft = (): void => sessionStorage.removeItem(storageKey)

/** Goes above every form. A draft ends when its form is left, or when someone else signs in. */
export function useDraftsOf(subject: string): void {
  const current = JSON.stringify([subject, useLocation()[0], usePanel()])
  scope = current
  useEffect(() => {
    if (stored()?.scope !== current) discardDraft()
  }, [current])
}

/** As `useState`, for a field of the open form. */
export function useDraft<Value>(name: string, initial: Value): [Value, (value: Value) => void] {
  const [value, setValue] = useState(() => (values()[name] as Value | undefined) ?? initial)
  function set(next: Value) {
    keep(name, next)
    setValue(next)
  }
  return [value, set]
}

/** A value that is made once for the open form. */
export function onceForDraft(name: string, make: () => string): string {
  const value = (values()[name] as string | undefined) ?? make()
  keep(name, value)
  return value
}
