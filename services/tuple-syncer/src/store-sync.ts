import type { SyncReport } from '@toolplane/events'
import type { StoreRef } from '@toolplane/fga'
import {
  editsInAllLanes,
  FencedWriter,
  isRejection,
  type OpenFgaApi,
  type TupleEdit,
} from '@toolplane/fga/owner'
import { type Derived, type Effect, scopeOf, touchedBy, type World } from '@toolplane/model'
import { inSteps } from '@toolplane/service-kit/in-steps'
import type { Leading } from '@toolplane/store'
import { chunk } from 'es-toolkit'
import { Arrivals } from './arrivals.ts'
import { Backlog } from './backlog.ts'
import { Drift } from './drift.ts'
import { EarlyBlocks, tuplesOf } from './early-blocks.ts'
import type { SyncerMetrics } from './metrics.ts'
import { PendingPush } from './pending-push.ts'
import { isRevocation, type Movement, needsNoWidening } from './revocation.ts'
import { ToolsetFeed } from './toolset-feed.ts'
import { TupleMirror } from './tuple-mirror.ts'
import { WantedState } from './wanted-state.ts'

export interface SyncContext extends Leading {
  api: OpenFgaApi
  world: World
  installation: string
  metrics: SyncerMetrics
}

interface Compared extends Omit<Derived, 'tuples'>, Movement {
  narrowing: TupleEdit[]
  empty: boolean
}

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
  readonly #drift: Drift
  readonly #push: PendingPush
  readonly #toolsets: ToolsetFeed
  readonly #arrivals = new Arrivals()
  readonly #blocks = new EarlyBlocks()
  #fenced = false

  constructor(context: SyncContext, store: StoreRef) {
    this.#context = context
    this.store = store
    this.#writer = new FencedWriter(context.api, store)
    this.#wanted = new WantedState(context.world)
    this.#drift = new Drift(context.api, store, this.#mirror)
    this.#push = new PendingPush(context, () => ({ ...this.#wanted.wholeIndex(), store }))
    this.#toolsets = new ToolsetFeed(context)
    this.#arrive(context.world.asOneEffect())
  }

  note(effect: Effect): void {
    this.#toolsets.note(effect)
    this.#blocks.note(this.#context.world.revision, effect.changes)
    this.#arrive(effect)
  }

  #arrive(effect: Effect): void {
    const { revision } = this.#context.world
    this.#arrivals.add({
      revision,
      revokes: () => effect.changes.every(isRevocation),
      scopes: this.#wanted.note(effect),
    })
  }

  /** Has the next pass read these scopes from OpenFGA again. */
  readAgain(scopes: string[] | 'all'): void {
    if (scopes === 'all') this.#drift.suspect('all')
    for (const scope of scopes === 'all' ? [] : scopes) {
      const tuples = [...this.#mirror.tuplesIn(scope), ...this.#wanted.tuplesIn(scope)]
      this.#drift.suspect([scope, ...tuples.map(({ object }) => object)])
    }
  }

  settled = (): boolean => this.#backlog.isEmpty() && this.#arrivals.isEmpty()

  async scan(signal: AbortSignal): Promise<void> {
    await this.#drift.scan(signal)
    const retried = [...this.#wanted.rejected.keys()]
    this.#wanted.rejected.clear()
    this.#arrivals.add({ scopes: retried })
  }

  /** The scopes in which bridges cache answers. */
  indexedScopes = (): string[] => this.#wanted.indexedScopes()

  /** Has the next pass tell the bridges to ask OpenFGA again about these. */
  renewAnswers(scopes: string[]): void {
    for (const scope of scopes) this.#push.touch(scope)
  }

  /** False once the store has been emptied or restored, or another has written to it. Call it between passes. */
  intact = async (): Promise<boolean> => !this.#fenced || this.#writer.intact()

  async pass(signal: AbortSignal, progressed: () => void): Promise<void> {
    if (!this.#fenced) await this.#takeFence()
    await this.#readSuspects(signal)
    const revision = await this.#narrow(() => this.#blockEarly(progressed))
    progressed()
    // What waits to be written may lift a Block that has been put back since.
    if (this.#backlog.isEmpty() || this.#blocks.aheadOf(revision).length > 0) return
    await this.#widen()
    progressed()
  }

  report(): Omit<SyncReport, 'head'> | undefined {
    if (!this.#push.begun()) return undefined
    const rejected = Object.fromEntries(this.#wanted.rejected)
    return {
      ...this.#backlog.progress(),
      storeId: this.store.storeId,
      bridges: this.#push.report(),
      toolsetServers: this.#toolsets.report(),
      repairs: this.#drift.repairs,
      rejected,
    }
  }

  /** After a failed pass. A change that cannot be written may be a revocation, so no cached allow may outlive it. */
  emptyCaches = (): Promise<void> => this.#push.emptyCaches(this.#context.world.revision)

  close = (): Promise<unknown> => Promise.all([this.#push.close(), this.#toolsets.close()])

  /** The lease is checked afterwards too: a syncer that paused in between has taken a successor's fence. */
  async #takeFence(): Promise<void> {
    const { term } = this.#context
    if (term.remainingMs() > 0) await this.#writer.takeFence(() => this.readAgain('all'))
    if (term.remainingMs() <= 0) throw new Error('the lease has run out')
    this.#fenced = true
  }

  async #readSuspects(signal: AbortSignal): Promise<void> {
    const { metrics, log } = this.#context
    const scopes = new Set<string>()
    let tuples = 0
    await this.#drift.correct(signal, (tuple) => {
      tuples++
      scopes.add(scopeOf(tuple.object))
      this.#push.touch(touchedBy(tuple))
    })
    if (tuples === 0) return
    this.#arrivals.add({ scopes: [...scopes] })
    // The first reading fills an empty mirror, which is no drift.
    if (!this.#push.begun()) return
    metrics.drift.inc(tuples)
    this.#drift.noteRepair(tuples, [...scopes])
    log.warn({ tuples }, 'OpenFGA differs from what was written; repairing')
  }

  #compare(scope: string, earlier?: Compared): Compared {
    const { tuples, ...indexed } = this.#wanted.derive(scope)
    const { narrowing, widening } = this.#mirror.compare(scope, tuples)
    const { added, cancelled } = this.#backlog.replace(scope, widening)
    return {
      narrowing,
      added: added || !!earlier?.added,
      addedExpiring: widening.some(({ tuple }) => tuple.expiresAt !== undefined),
      removed: cancelled || narrowing.length > 0 || !!earlier?.removed,
      empty: tuples.length === 0,
      ...indexed,
    }
  }

  /** The revision is read in the last step, before the world can move again. */
  *#compareArrivals() {
    const compared = new Map<string, Compared>()
    const arrivals = yield* this.#arrivals.visit((scope) =>
      compared.set(scope, this.#compare(scope, compared.get(scope))),
    )
    return { revision: this.#context.world.revision, arrivals, compared }
  }

  /** Puts new Blocks in force in the middle of a long pass. */
  async #blockEarly(progressed: () => void): Promise<void> {
    const waiting = this.#push.begun() ? this.#blocks.take() : []
    if (waiting.length === 0) return
    const tuples = tuplesOf(waiting)
    await this.#writeNarrowing(tuples.map((tuple) => ({ action: 'write', tuple })))
    await this.#push.tell(undefined, this.#wanted.publish(new Map(), tuples))
    await this.#toolsets.tellEarly(waiting.flatMap(({ changes }) => changes))
    this.#backlog.overtake(waiting.map(({ revision }) => revision))
    progressed()
  }

  #writeNarrowing = (edits: TupleEdit[]) => this.#write(edits, (landed) => this.#writer.narrow(edits, landed))

  /** Gives the revision whose removals are then all in force. */
  async #narrow(meanwhile: () => Promise<void>): Promise<number> {
    const { revision, arrivals, compared } = await inSteps(this.#compareArrivals(), meanwhile)
    const narrowing = [...compared.values()].flatMap((scope) => scope.narrowing)
    for (const [index, round] of chunk(narrowing, editsInAllLanes).entries()) {
      if (index > 0) await meanwhile()
      await this.#writeNarrowing(round)
    }
    this.#arrivals.settle(arrivals)

    // What is stored is now within the new state, so the new index can open nothing early.
    const update = this.#wanted.publish(compared, tuplesOf(this.#blocks.aheadOf(revision)))
    for (const [scope, { empty }] of compared) if (empty) this.#wanted.forgetIfEmpty(scope)
    await this.#push.tell(revision, update)
    // Only now, since a toolset-server that hears of a change lists anew through the bridges, and keeps the answer.
    await this.#toolsets.tell(revision, this.settled())
    const complete = arrivals.filter(({ revokes, scopes }) =>
      needsNoWidening(
        revokes,
        scopes.flatMap((scope) => compared.get(scope) ?? []),
      ),
    )
    this.#backlog.narrowed(
      revision,
      complete.flatMap((arrival) => arrival.revision ?? []),
    )
    this.#blocks.forgetThrough(revision)
    return revision
  }

  async #widen(): Promise<void> {
    const round = this.#backlog.peek(this.#writer.editsPerRound())
    const write = (edits: TupleEdit[]) => this.#write(edits, (landed) => this.#writer.widen(edits, landed))
    try {
      await write([...round.values()].flat())
    } catch (error) {
      if (!isRejection(error)) throw error
      // One tuple fails its whole Write, so find whose it is.
      for (const [scope, edits] of round) await write(edits).catch((cause) => this.#setAside(scope, cause))
    }
    await this.#push.tell()
    for (const [scope, edits] of round) this.#backlog.written(scope, edits.length)
    if (this.settled()) this.#toolsets.settle()
  }

  #setAside(scope: string, cause: unknown): void {
    if (!isRejection(cause)) throw cause
    this.#context.log.error(
      { err: cause, scope },
      'OpenFGA refused these tuples; the rest go on without them',
    )
    this.#wanted.rejected.set(scope, cause.message)
    this.#arrivals.add({ scopes: [scope] })
  }

  async #write(
    edits: TupleEdit[],
    send: (landed: (edits: TupleEdit[]) => void) => Promise<void>,
  ): Promise<void> {
    for (const { tuple } of edits) this.#push.touch(touchedBy(tuple))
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
      this.#drift.suspect(edits.map(({ tuple }) => tuple.object))
      this.#arrivals.add({ scopes: edits.map(({ tuple }) => scopeOf(tuple.object)) })
      throw error
    }
  }
}
