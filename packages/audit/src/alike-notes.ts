import type { Note } from '@toolplane/api'
import { someOf } from '@toolplane/model'
import { groupBy, uniq } from 'es-toolkit'

/** Says something of one name, or of several that are listed in one text. */
type Wording = (names: string, several: boolean) => string

const origins = new WeakMap<Note, { name: string; wording: Wording }>()

/** A note on one thing, which `groupAlike` can join with those that say the same of others. */
export function noteOn(name: string, code: Note['code'], wording: Wording): Note {
  const note = { code, message: wording(name, false) }
  origins.set(note, { name, wording })
  return note
}

/** Each group takes the place of its first note. */
export function groupAlike(notes: Note[]): Note[] {
  const sense = (note: Note) => `${note.code} ${origins.get(note)?.wording('', true) ?? note.message}`
  return Object.values(groupBy(notes, sense)).map((group) => {
    const first = group[0] as Note
    const names = uniq(group.flatMap((note) => origins.get(note)?.name ?? []))
    const message = origins.get(first)?.wording(someOf(names), names.length > 1)
    return message ? { code: first.code, message } : first
  })
}
