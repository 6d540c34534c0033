import type { Note } from '@toolplane/api'
import { describeRef, someOf, type World } from '@toolplane/model'
import { partition } from 'es-toolkit'
import type { RequestedEdit } from '../writes/requested.ts'

/** An export holds the grants of approved requests. Once such a grant is gone, a file that still has it gives nothing. */
export function withoutEndedRequests(
  { objects }: World,
  edits: RequestedEdit[],
): { edits: RequestedEdit[]; notes: Note[] } {
  const [ended, kept] = partition(
    edits,
    ({ ref, statedManager }) => statedManager === 'request' && !objects.find(ref),
  )
  const names = someOf(ended.map(({ ref }) => describeRef(ref)))
  const message = `not created, since only an approval makes a request's grant: ${names}; remove it from the files, or use --take-over (takeOver=true) to move an installation`
  return names ? { edits: kept, notes: [{ code: 'left-alone', message }] } : { edits, notes: [] }
}
