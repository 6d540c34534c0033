import {
  type Bus,
  indexChannel,
  type LeaseHolder,
  type LeaseRequest,
  leaseChannel,
  type Push,
  type SyncReport,
  toPieces,
} from '@toolplane/events'
import type { Term } from '@toolplane/service-kit'
import { BridgeSession } from './bridge-session.ts'

/**
 * Grants the bridges' leases, or the toolset-servers'. None outlasts the syncer's own, so whoever leads next
 * knows that no bridge still answers from an index of this term.
 */
export class Bridges<Pushed extends Push> {
  readonly #holder: LeaseHolder
  readonly #bus: Bus
  readonly #term: Term
  readonly #wholeIndex: () => Pushed
  readonly #sessions = new Map<string, BridgeSession>()
  readonly #unsubscribe: () => void
  #closing = false

  constructor(holder: LeaseHolder, { bus, term }: { bus: Bus; term: Term }, wholeIndex: () => Pushed) {
    this.#holder = holder
    this.#bus = bus
    this.#term = term
    this.#wholeIndex = wholeIndex
    this.#unsubscribe = bus.subscribe(leaseChannel(holder), (request) => this.#answer(request))
  }

  /** Resolves when no bridge can answer from anything older. */
  async push(update: Pushed | Push): Promise<void> {
    const pieces = this.#sessions.size > 0 ? toPieces(update) : []
    await Promise.all(this.#current().map((session) => session.push(pieces, update.revision)))
  }

  report = (): SyncReport['bridges'] =>
    this.#current()
      .filter((session) => session.leased())
      .map(({ request, revision }) => ({
        name: request.bridge,
        revision,
        verifiesAgents: request.verifiesAgents,
      }))

  async close(revision: number): Promise<void> {
    this.#closing = true
    await this.push({ revision, end: true })
    this.#unsubscribe()
  }

  #current(): BridgeSession[] {
    for (const [id, session] of this.#sessions)
      if (session.over() && !session.leased()) this.#sessions.delete(id)
    return [...this.#sessions.values()]
  }

  async #answer(request: LeaseRequest): Promise<{ ttlMs: number } | undefined> {
    // Another syncer may lead by now, and the bridge must get that one's answer.
    if (this.#term.remainingMs() <= 0) return undefined
    const grant = (session: BridgeSession) => ({
      ttlMs: this.#closing ? 0 : session.grant(this.#term.remainingMs()),
    })
    const known = this.#sessions.get(request.session)
    if (request.action === 'leave') known?.leave()
    if (request.action !== 'join' || known) return known?.leased() ? grant(known) : { ttlMs: 0 }

    const session = new BridgeSession(this.#bus, indexChannel(this.#holder, request.session), request)
    this.#sessions.set(request.session, session)
    const index = this.#wholeIndex()
    void session.push(toPieces(index), index.revision)
    const reply = await session.whenDrained(() => grant(session))
    if (reply.ttlMs === 0) session.leave()
    return reply
  }
}
