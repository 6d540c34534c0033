import type { Change } from '@toolplane/model'
import { xor } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { diffOf } from './diff.ts'

type Versions = Pick<Change, 'before' | 'after'>

/** Toolplane keeps these itself. */
const unstated = /^(claim|expired|lastValid)\b/

/** The fields that a change sets or removes. In a list, each item that comes or goes counts by itself. */
const piecesOf = (change: Versions): string[] =>
  diffOf(change).flatMap(({ field, before = [], after = [], added = after, removed = before }) => {
    if (unstated.test(field)) return []
    if (!Array.isArray(added) || !Array.isArray(removed)) return field
    const named = (items: unknown[]) => items.map((item) => `${field} ${stringify(item)}`)
    return xor(named(added), named(removed))
  })

/** Of an object's earlier changes, newest first, those that last touched something that this one changes again. */
export function undoneBy<Earlier extends Versions>(change: Versions, history: Earlier[]): Earlier[] {
  const open = new Set(piecesOf(change))
  const undone: Earlier[] = []
  for (const earlier of history) {
    if (open.size === 0) break
    if (piecesOf(earlier).filter((piece) => open.delete(piece)).length > 0) undone.push(earlier)
    // What came before its creation was another object's.
    if (!earlier.before) break
  }
  return undone
}
