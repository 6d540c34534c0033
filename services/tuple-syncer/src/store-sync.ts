import type { IndexPush, SyncReport } from '@toolplane/events'
import type { StoreRef } from '@toolplane/fga'
import {
  editsPerRound,
  FencedWriter,
  isRejection,
  type OpenFgaApi,
  type TupleEdit,
} from '@toolplane/fga/owner'
import { type Derived, type Effect, type IndexUpdate, scopeOf, touchedBy, type World } from '@toolplane/model'
import type { Leading } from '@toolplane/store'
import { Backlog } from './backlog.ts'
import { Bridges } from './bridges.ts'
import { correctMirror, findSuspects } from './drift.ts'
import type { SyncerMetrics } from './metrics.ts'
import { TupleMirror } from './tuple-mirror.ts'
import { WantedState } from './wanted-state.ts'

export interface SyncContext extends Leading {
  api: OpenFgaApi
  world: World
  metrics: SyncerMetrics
}

// Past this, telling bridges to forget everything is cheaper than the list.
const mostTouched = 2000
const reported = { repairs: 20, scopes: 5 }

/**
 * Brings one store, and the bridges that read it, to the world's state. Each pass takes access away and
 * waits for the bridges before it gives any, so nothing is ever allowed that no revision allows.
 */
export class StoreSync {
  readonly store: StoreRef
  readonly #context: SyncContext
  readonly #wanted: WantedState
  readonly #mirror = new TupleMirror()
  readonly #backlog = new Backlog()
  readonly #writer: FencedWriter
  #fenced = false
  #bridges?: Bridges
  /** Objects that OpenFGA may hold differently from the mirror. */
  #suspects: Set<string> | 'all' = 'all'
  /** Scopes to compare again, with the revision that touched them where there is one. */
  #arrivals: { revision?: number; scopes: string[] }[] = []
  #touched: Set<string> | 'all' = new Set()
  #toldRevision = 0
  #emptiedFor = 0
  #repairs: NonNullable<SyncReport['repairs']> = []

  constructor(context: SyncContext, store: StoreRef) {
    this.#context = context
    this.store = store
    this.#writer = new FencedWriter(context.api, store)
    this.#wanted = new WantedState(context.world)
    this.note(context.world.asOneEffect())
  }

  note(effect: Effect): void {
    this.#arrivals.push({ revision: this.#context.world.revision, scopes: this.#wanted.note(effect) })
  }

  /** Has the next pass read these scopes from OpenFGA again. */
  doubt(scopes: string[] | 'all'): void {
    if (scopes === 'all') this.#suspects = 'all'
    for (const scope of scopes === 'all' ? [] : scopes) {
      const tuples = [...this.#mirror.tuplesIn(scope), ...this.#wanted.tuplesIn(scope)]
      this.#suspect([scope, ...tuples.map(({ object }) => object)])
    }
  }

  settled = (): boolean => this.#backlog.isEmpty() && this.#arrivals.length === 0

  async scan(signal: AbortSignal): Promise<void> {
    this.#suspect(await findSuspects(this.#context.api, this.store, this.#mirror, signal))
    // A stray tuple may have come and gone unseen, and left an answer in some cache.
    this.#touched = 'all'
    const retried = [...this.#wanted.rejected.keys()]
    this.#wanted.rejected.clear()
    this.#arrivals.push({ scopes: retried })
  }

  /** False once the store has been emptied or restored, or another has written to it. Call it between passes. */
  intact = async (): Promise<boolean> => !this.#fenced || this.#writer.intact()

  async pass(signal: AbortSignal, progressed: () => void): Promise<void> {
    if (!this.#fenced) await this.#takeFence()
    await this.#readSuspects(signal)
    await this.#narrow()
    progressed()
    if (this.#backlog.isEmpty()) return
    await this.#widen()
    progressed()
  }

  report(): Omit<SyncReport, 'head'> | undefined {
    if (!this.#bridges) return undefined
    const rejected = Object.fromEntries(this.#wanted.rejected)
    return {
      ...this.#backlog.progress(),
      storeId: this.store.storeId,
      bridges: this.#bridges.report(),
      repairs: this.#repairs,
      rejected,
    }
  }

  /** After a failed pass. A change that cannot be written may be a revocation, so no cached allow may outlive it. */
  async emptyCaches(): Promise<void> {
    const { revision } = this.#context.world
    if (revision <= Math.max(this.#toldRevision, this.#emptiedFor)) return
    this.#emptiedFor = revision
    await this.#bridges?.push({ revision: this.#toldRevision, touched: 'all' })
  }

  async close(): Promise<void> {
    await this.#bridges?.close(this.#toldRevision)
  }

  #suspect(objects: string[]): void {
    if (this.#suspects !== 'all') for (const object of objects) this.#suspects.add(object)
  }

  #touch(scope: string): void {
    if (this.#touched !== 'all' && this.#touched.add(scope).size > mostTouched) this.#touched = 'all'
  }

  /** The lease is checked afterwards too: a syncer that paused in between has taken a successor's fence. */
  async #takeFence(): Promise<void> {
    const { term } = this.#context
    if (term.remainingMs() > 0) await this.#writer.takeFence(() => this.doubt('all'))
    if (term.remainingMs() <= 0) throw new Error('the lease has run out')
    this.#fenced = true
  }

  async #readSuspects(signal: AbortSignal): Promise<void> {
    const { api, metrics, log } = this.#context
    const suspects = this.#suspects
    if (suspects !== 'all' && suspects.size === 0) return
    this.#suspects = new Set()
    const wrong = await correctMirror(api, this.store, this.#mirror, suspects, signal).catch((error) => {
      if (suspects === 'all') this.#suspects = 'all'
      else this.#suspect([...suspects])
      throw error
    })
    this.#arrivals.push({ scopes: wrong.map(({ object }) => scopeOf(object)) })
    if (!this.#bridges || wrong.length === 0) return
    for (const tuple of wrong) this.#touch(touchedBy(tuple))
    metrics.drift.inc(wrong.length)
    const scopes = [...new Set(wrong.map(({ object }) => scopeOf(object)))].slice(0, reported.scopes)
    const repair = { time: new Date().toISOString(), tuples: wrong.length, scopes }
    this.#repairs = [repair, ...this.#repairs].slice(0, reported.repairs)
    log.warn({ tuples: wrong.length }, 'OpenFGA differs from what was written; repairing')
  }

  async #narrow(): Promise<void> {
    const { revision } = this.#context.world
    const arrivals = this.#arrivals
    // Should this pass fail, the next could not tell which revision added what, so they lose their numbers.
    this.#arrivals = arrivals.map(({ scopes }) => ({ scopes }))
    const derived = new Map<string, Omit<Derived, 'tuples'>>()
    const outcomes = new Map<string, { added: boolean; removed: boolean; empty: boolean }>()
    const narrowing: TupleEdit[] = []
    for (const scope of new Set(arrivals.flatMap(({ scopes }) => scopes))) {
      const { tuples, ...indexed } = this.#wanted.derive(scope)
      const difference = this.#mirror.compare(scope, tuples)
      const { added, cancelled } = this.#backlog.replace(scope, difference.widening)
      derived.set(scope, indexed)
      outcomes.set(scope, {
        added,
        removed: cancelled || difference.narrowing.length > 0,
        empty: tuples.length === 0,
      })
      for (const edit of difference.narrowing) narrowing.push(edit)
    }
    await this.#write(narrowing, (landed) => this.#writer.narrow(narrowing, landed))
    this.#arrivals.splice(0, arrivals.length)

    // What is stored is now within the new state, so the new index can open nothing early.
    const update = this.#wanted.publish(derived)
    for (const [scope, { empty }] of outcomes) if (empty) this.#wanted.forgetIfEmpty(scope)
    await this.#tellBridges(revision, update)
    const any = (scopes: string[], what: 'added' | 'removed') =>
      scopes.some((scope) => outcomes.get(scope)?.[what])
    const complete = arrivals.filter(({ scopes }) => any(scopes, 'removed') && !any(scopes, 'added'))
    this.#backlog.narrowed(
      revision,
      complete.flatMap((arrival) => arrival.revision ?? []),
    )
  }

  async #widen(): Promise<void> {
    const round = this.#backlog.peek(editsPerRound)
    const write = (edits: TupleEdit[]) => this.#write(edits, (landed) => this.#writer.widen(edits, landed))
    try {
      await write([...round.values()].flat())
    } catch (error) {
      if (!isRejection(error)) throw error
      // One tuple fails its whole Write, so find whose it is.
      for (const [scope, edits] of round) await write(edits).catch((cause) => this.#setAside(scope, cause))
    }
    await this.#tellBridges(this.#toldRevision)
    for (const [scope, edits] of round) this.#backlog.written(scope, edits.length)
  }

  #setAside(scope: string, cause: unknown): void {
    if (!isRejection(cause)) throw cause
    this.#context.log.error(
      { err: cause, scope },
      'OpenFGA refused these tuples; the rest go on without them',
    )
    this.#wanted.rejected.set(scope, cause.message)
    this.#arrivals.push({ scopes: [scope] })
  }

  async #write(
    edits: TupleEdit[],
    send: (landed: (edits: TupleEdit[]) => void) => Promise<void>,
  ): Promise<void> {
    for (const { tuple } of edits) this.#touch(touchedBy(tuple))
    try {
      await send((landed) => {
        for (const edit of landed) {
          this.#mirror.record(edit)
          this.#context.metrics.edits.inc({ action: edit.action })
        }
      })
    } catch (error) {
      if (isRejection(error)) throw error
      // The Write may have landed, or may yet. A new fence settles that, and reading shows which.
      this.#fenced = false
      this.#suspect(edits.map(({ tuple }) => tuple.object))
      this.#arrivals.push({ scopes: edits.map(({ tuple }) => scopeOf(tuple.object)) })
      throw error
    }
  }

  async #tellBridges(revision: number, update: IndexUpdate = {}): Promise<void> {
    const { bus, term } = this.#context
    const touched = this.#touched === 'all' ? 'all' : [...this.#touched]
    const news =
      revision !== this.#toldRevision || [touched, ...Object.values(update)].some((list) => list.length > 0)
    this.#touched = new Set()
    this.#toldRevision = revision
    const wholeIndex = (): IndexPush => ({
      ...this.#wanted.wholeIndex(),
      revision: this.#toldRevision,
      store: this.store,
    })
    this.#bridges ??= new Bridges(bus, term, wholeIndex)
    if (news) await this.#bridges.push({ ...update, touched, revision })
  }
}
