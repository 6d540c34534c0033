import { difference, isEqual } from 'es-toolkit'
import { useDraft } from '../data/drafts.ts'

/**
 * The text of a stored list, an entry a line. When the list is read again, others' edits join what was typed.
 * That is safe only for a list in which each entry adds something, and which gives nothing when empty.
 */
export function useEditedList(name: string, stored: string[] = []): [string, (text: string) => void] {
  const [{ base, text }, setDraft] = useDraft(name, { base: stored, text: stored.join('\n') })
  const set = (typed: string) => setDraft({ base: stored, text: typed })
  if (isEqual(base, stored)) return [text, set]
  const kept = difference(text.split('\n'), ['', ...difference(base, stored)])
  return [[...kept, ...difference(stored, [...base, ...kept])].join('\n'), set]
}
