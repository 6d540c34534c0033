import { waysOf } from '@toolplane/audit'
import { type Edit, refOf, type Stored, type World } from '@toolplane/model'

const mostEdits = 100

/** Whether a write is small and only takes access away, as a Block or a revocation does. It decides only who goes first. */
export function isUrgent({ objects }: World, edits: Edit[]): boolean {
  if (edits.length > mostEdits) return false
  const { gained, lost } = waysOf(
    edits.map(({ ref, object }) => ({ ...refOf(ref), before: objects.find(ref), after: object as Stored })),
  )
  return lost && !gained
}
