import type { IndexPush, SyncReport } from '@toolplane/events'
import type { IndexUpdate } from '@toolplane/model'
import type { Leading } from '@toolplane/store'
import { Bridges } from './bridges.ts'

// Past this, telling bridges to forget everything is cheaper than the list.
const mostTouched = 2000

/** Gathers what the bridges have yet to hear. No lease is granted before the first `tell`. */
export class PendingPush {
  /** The revision that they were last told of. */
  revision = 0
  #bridges?: Bridges<IndexPush>
  #touched: Set<string> | 'all' = new Set()
  #emptiedFor = 0

  constructor(
    private readonly leading: Leading,
    private readonly wholeIndex: () => Omit<IndexPush, 'revision'>,
  ) {}

  begun = (): boolean => this.#bridges !== undefined

  report = (): SyncReport['bridges'] => this.#bridges?.report() ?? []

  /** Notes a scope or a caller whose cached answers must go. */
  touch(name: string): void {
    // A group that joins or leaves a team changes answers about callers who are not known by name.
    if (name.startsWith('team:')) this.#touched = 'all'
    if (this.#touched !== 'all' && this.#touched.add(name).size > mostTouched) this.#touched = 'all'
  }

  /** Resolves when no bridge can answer from anything older. */
  async tell(revision = this.revision, update: IndexUpdate = {}): Promise<void> {
    const touched = this.#touched === 'all' ? 'all' : [...this.#touched]
    const isNews =
      revision !== this.revision || [touched, ...Object.values(update)].some((list) => list.length > 0)
    this.#touched = new Set()
    this.revision = revision
    this.#bridges ??= new Bridges('bridge', this.leading, () => ({
      ...this.wholeIndex(),
      revision: this.revision,
    }))
    if (isNews) await this.#bridges.push({ ...update, touched, revision })
  }

  /** Once for each revision that they cannot be told of yet. */
  async emptyCaches(pending: number): Promise<void> {
    if (pending <= Math.max(this.revision, this.#emptiedFor)) return
    this.#emptiedFor = pending
    await this.#bridges?.push({ revision: this.revision, touched: 'all' })
  }

  async close(): Promise<void> {
    await this.#bridges?.close(this.revision)
  }
}
