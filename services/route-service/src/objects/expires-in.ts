import { type Declared, durationSeconds, expiresAtOf, traitsOf } from '@toolplane/model'
import type { RequestedEdit } from '../writes/requested.ts'

/** Counts from the revision's own time, so neither a slow review nor the sender's clock shortens a grant. */
export function expiringIn(duration: string, edits: RequestedEdit[], now: Date): RequestedEdit[] {
  const expiresAt = new Date(now.getTime() + durationSeconds(duration) * 1000).toISOString()
  return edits.map((edit) => {
    const { object } = edit
    if (!object?.spec || !traitsOf(object.kind).expires || expiresAtOf(object)) return edit
    return { ...edit, object: { ...object, spec: { ...object.spec, expiresAt } } as Declared }
  })
}
