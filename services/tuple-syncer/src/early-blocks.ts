import { blockTuple, type Change, subjectsOf, type Tuple } from '@toolplane/model'
import { isSubset, uniq } from 'es-toolkit'

interface BlockRevision {
  revision: number
  changes: Change[]
  taken?: boolean
}

const onlyBlocks = ({ kind, before, after }: Change): boolean =>
  kind === 'Block' && !!after && isSubset(subjectsOf(after), subjectsOf(before))

export const tuplesOf = (revisions: BlockRevision[]): Tuple[] =>
  uniq(revisions.flatMap(({ changes }) => changes.flatMap(({ after }) => subjectsOf(after)))).map(blockTuple)

/** The revisions that only block, until a pass has covered them. They depend on nothing earlier, so they can go first. */
export class EarlyBlocks {
  #revisions: BlockRevision[] = []

  note(revision: number, changes: Change[]): void {
    if (changes.length > 0 && changes.every(onlyBlocks)) this.#revisions.push({ revision, changes })
    // A pass may already have compared what lifts them, and would not see a tuple that was written afterwards.
    else if (changes.some(({ kind }) => kind === 'Block'))
      this.#revisions = this.#revisions.filter(({ taken }) => taken)
  }

  /** Gives each once. */
  take(): BlockRevision[] {
    const waiting = this.#revisions.filter(({ taken }) => !taken)
    for (const one of waiting) one.taken = true
    return waiting
  }

  /** Those taken that a pass at this revision knows nothing of, and so could undo. */
  aheadOf = (pass: number): BlockRevision[] =>
    this.#revisions.filter(({ taken, revision }) => taken && revision > pass)

  forgetThrough(pass: number): void {
    this.#revisions = this.#revisions.filter(({ revision }) => revision > pass)
  }
}
