import { type Effect, keyOf, type ResolvedToolset, subjectsOf, traitsOf } from '@toolplane/model'
import { type Logger, startWorker } from '@toolplane/service-kit'
import { inSteps } from '@toolplane/service-kit/in-steps'
import type { Visitor } from '../identity/visitor.ts'
import type { Offer } from './offers.ts'

export interface Listener {
  /** The visitor's lists may differ, and what they have gained can be called. */
  onChange(): void
  /** The visitor is blocked, or the Toolset is gone or now identifies callers in another way. It is not called again. */
  onEnd(): void
}

interface Watch extends Listener {
  toolset: ResolvedToolset
  visitor: Visitor
  offer: Offer
  /** The digest that it last heard of. */
  told: string
  stale: boolean
}

/** Gives nothing when a watch of that Toolset must end. */
type Reoffer = (toolset: ResolvedToolset, visitor: Visitor) => Offer | undefined

const expiryCheckMs = 100

const overlap = (one: Set<string>, other: Set<string>): boolean =>
  one.size > other.size ? overlap(other, one) : [...one].some((item) => other.has(item))

/** Whose offers a revision may have changed. Most touch a few people's, and the rest are not worked out again. */
function concernedBy({ changes, routes }: Effect): (watch: Watch) => boolean {
  const bySubject = changes.filter(({ kind }) => traitsOf(kind).subjects)
  const others = changes.filter(({ kind }) => !traitsOf(kind).subjects)
  const subjects = new Set(
    bySubject.flatMap(({ before, after }) => [...subjectsOf(before), ...subjectsOf(after)]),
  )
  const toolsets = new Set(others.filter(({ kind }) => kind === 'Toolset').map(keyOf))
  const gateways = others.some(({ kind }) => traitsOf(kind).defines === 'gateway')
  return ({ offer, toolset }) =>
    gateways ||
    toolsets.has(toolset.key) ||
    overlap(subjects, offer.subjects) ||
    (others.length > 0 && (toolset.gateway.access.auth.mode === 'none' || overlap(routes, offer.routes)))
}

/** Tells open streams of the changes that concern them. */
export class Watchers {
  readonly #watches = new Set<Watch>()
  readonly #reoffer: Reoffer
  readonly #worker
  #settled = true

  constructor(reoffer: Reoffer, log: Logger) {
    this.#reoffer = reoffer
    this.#worker = startWorker({ task: 'tell callers of changes', log, everyMs: expiryCheckMs }, () =>
      inSteps(this.#review()),
    )
  }

  /** Gives the way to stop. */
  add(toolset: ResolvedToolset, visitor: Visitor, offer: Offer, listener: Listener): () => void {
    const watch = { ...listener, toolset, visitor, offer, told: offer.digest, stale: true }
    this.#watches.add(watch)
    return () => this.#watches.delete(watch)
  }

  /** With no effect, anything may have changed. */
  note(effect: Effect | undefined, settled: boolean): void {
    const concerns = effect ? concernedBy(effect) : () => true
    for (const watch of this.#watches) watch.stale ||= concerns(watch)
    this.#settled = settled
    this.#worker.wake()
  }

  stop(): Promise<void> {
    return this.#worker.stop()
  }

  *#review() {
    const now = Date.now()
    for (const watch of this.#watches) {
      if (watch.stale || watch.offer.until <= now) {
        const offer = this.#reoffer(watch.toolset, watch.visitor)
        if (!offer || offer.blocked) {
          this.#watches.delete(watch)
          watch.onEnd()
          continue
        }
        Object.assign(watch, { offer, stale: false })
        yield
      }
      // A client that is told lists and calls at once, so a new tool's tuples must be there.
      if (watch.told === watch.offer.digest || !this.#settled || !this.#watches.has(watch)) continue
      watch.told = watch.offer.digest
      watch.onChange()
    }
  }
}
