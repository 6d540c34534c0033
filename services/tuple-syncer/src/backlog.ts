import type { TupleEdit } from '@toolplane/fga/owner'
import { tupleId } from '@toolplane/model'

const overtakenKept = 1000

/** Additions that wait to be written, oldest first, and so how far the revisions are in force. */
export class Backlog {
  readonly #scopes = new Map<string, { since: number; edits: TupleEdit[] }>()
  #narrowedThrough = 0
  #overtaken: number[] = []

  isEmpty = (): boolean => this.#scopes.size === 0

  /** Replaces a scope's additions, keeping its place. Says whether any is new, and whether any was cancelled. */
  replace(scope: string, edits: TupleEdit[]): { added: boolean; cancelled: boolean } {
    const before = this.#scopes.get(scope)
    if (edits.length === 0) this.#scopes.delete(scope)
    else this.#scopes.set(scope, { since: before?.since ?? this.#narrowedThrough + 1, edits })
    if (!before) return { added: edits.length > 0, cancelled: false }
    const queued = new Set(before.edits.map(({ tuple }) => tupleId(tuple)))
    const added = edits.some(({ tuple }) => !queued.has(tupleId(tuple)))
    return { added, cancelled: edits.length < queued.size }
  }

  /** The next edits, by scope. They stay queued until `written`. */
  peek(limit: number): Map<string, TupleEdit[]> {
    const taken = new Map<string, TupleEdit[]>()
    let room = limit
    for (const [scope, { edits }] of this.#scopes) {
      if (room <= 0) break
      taken.set(scope, edits.slice(0, room))
      room -= edits.length
    }
    return taken
  }

  written(scope: string, count: number): void {
    const queued = this.#scopes.get(scope)
    queued?.edits.splice(0, count)
    if (queued?.edits.length === 0) this.#scopes.delete(scope)
  }

  /** Every removal up to `revision` is in force. `complete` lists the revisions that had nothing else. */
  narrowed(revision: number, complete: number[]): void {
    this.#narrowedThrough = revision
    this.overtake(complete)
  }

  /** These are in force, whatever is left of earlier ones. */
  overtake(revisions: number[]): void {
    this.#overtaken = [...this.#overtaken, ...revisions].slice(-overtakenKept)
  }

  progress(): { through: number; overtaken: number[] } {
    const [oldest] = this.#scopes.values()
    const through = Math.min(this.#narrowedThrough, (oldest?.since ?? Infinity) - 1)
    this.#overtaken = this.#overtaken.filter((revision) => revision > through)
    return { through, overtaken: this.#overtaken }
  }
}
