import { EventEmitter, once } from 'node:events'
import {
  type Bus,
  gatewayReportChannel,
  reportEveryMs,
  reportLifetimeMs,
  rollCallChannel,
  type SyncReport,
  syncReportChannel,
} from '@toolplane/events'
import { callReportChannel } from '@toolplane/events/call-reports'
import type { Effect, World } from '@toolplane/model'
import { type Queries, readRevisions, type WorldFollower } from '@toolplane/store'
import { isEqual } from 'es-toolkit'
import { GatewayReplicas } from './gateway-replicas.ts'
import { UpstreamCalls } from './upstream-calls.ts'

const revisionsRemembered = 1000
// After an outage of NATS, the agents may take this much longer than this replica to be back.
const rollCallMs = 1500

export interface Confirmation {
  name: string
  confirmed: boolean
}

/** How far each revision has got, from the reports of the syncer and the gateways. */
export class Rollout {
  readonly gateways: GatewayReplicas
  readonly calls: UpstreamCalls
  /** Why no report can arrive, if none can. */
  readonly cutOff: () => string | undefined
  /** The syncer's last report. What it says stays true when the syncer falls silent. */
  sync?: SyncReport
  /** When that report came, once the next is overdue. */
  syncSilentSince?: Date
  #syncHeardAt = performance.now()
  /** Emits `change` whenever the answer of `confirmations`, or an object's status, may differ. */
  readonly events = new EventEmitter<{ change: [] }>().setMaxListeners(0)
  readonly #world: World
  readonly #idOf: WorldFollower['idOf']
  #unjudged?: SyncReport
  #rollCall?: NodeJS.Timeout
  readonly #waitForGateways: boolean
  readonly #gatewaysChanged = new Map<number, ReadonlySet<string>>()
  readonly #stops: (() => void)[]

  constructor(
    bus: Bus,
    { world, idOf }: Pick<WorldFollower, 'world' | 'idOf'>,
    waitForGateways: boolean,
    db: Queries,
  ) {
    this.#idOf = idOf
    this.#world = world
    this.#waitForGateways = waitForGateways
    const changed = () => void this.events.emit('change')
    const readId = async (revision: number) => (await readRevisions(db, revision - 1, 1))[0]?.id
    this.gateways = new GatewayReplicas(world, { idOf, readId, changed })
    this.calls = new UpstreamCalls(world)
    this.cutOff = bus.unready
    const expiry = setInterval(() => this.#expire() && changed(), reportEveryMs)
    let connections = 0
    this.#stops = [
      () => clearTimeout(this.#rollCall),
      () => clearInterval(expiry),
      bus.subscribe(syncReportChannel, (report) => {
        this.#unjudged = report
        const wasSilent = this.syncSilentSince
        this.syncSilentSince = undefined
        this.#syncHeardAt = performance.now()
        if (this.#judgeReport() || wasSilent) changed()
      }),
      bus.subscribe(callReportChannel, (tallies) => {
        if (tallies.filter((tally) => this.calls.hear(tally)).length > 0) changed()
      }),
      bus.subscribe(gatewayReportChannel(), (report) => {
        if (this.gateways.hear(report)) changed()
      }),
      bus.onConnect(() => {
        bus.publish(rollCallChannel, null)
        if (++connections === 1) return
        clearTimeout(this.#rollCall)
        this.#rollCall = setTimeout(() => {
          this.#rollCall = undefined
          changed()
        }, rollCallMs)
      }),
    ]
  }

  /** Notes who has fallen silent, and says whether anyone has. */
  #expire(): boolean {
    const quietMs = performance.now() - this.#syncHeardAt
    const syncFell = !!this.sync && !this.syncSilentSince && quietMs > reportLifetimeMs
    if (syncFell) this.syncSilentSince = new Date(Date.now() - quietMs)
    return [syncFell, this.gateways.expire(), this.calls.expire()].includes(true)
  }

  /** Takes a report only of this history: a syncer that has not noticed a restore counts other revisions. */
  #judgeReport(): boolean {
    const report = this.#unjudged
    if (!report || this.#idOf(report.head.revision) !== report.head.id) return false
    const news = !isEqual(report, this.sync)
    this.sync = report
    this.#unjudged = undefined
    return news
  }

  noteRevision({ gateways }: Effect, reloaded: boolean): void {
    const { revision } = this.#world
    if (reloaded) {
      this.#unjudged ??= this.sync
      this.sync = undefined
      this.#gatewaysChanged.clear()
      this.gateways.forgetProgress()
    } else {
      this.#gatewaysChanged.set(revision, gateways)
      for (const gateway of gateways) this.gateways.tableChanged(gateway)
    }
    this.#gatewaysChanged.delete(revision - revisionsRemembered)
    this.#judgeReport()
    this.events.emit('change')
  }

  /** This revision's tuples, and those of all before it. */
  writtenThrough = (revision: number): boolean => !!this.sync && this.sync.through >= revision

  /** This revision's own. One that only takes access away may be ahead of earlier ones. */
  tuplesWritten = (revision: number): boolean =>
    this.writtenThrough(revision) || !!this.sync?.overtaken.includes(revision)

  /** The syncer waits for those with a lease before it reports, and one that has joined since has all of it. */
  knows = (holder: { revision: number }, revision: number): boolean =>
    this.tuplesWritten(revision) || holder.revision >= revision

  /** Everyone who must confirm a revision: of the gateways, those whose config it changed, and any in `also`. */
  confirmations(revision: number, also: Iterable<string> = []): Confirmation[] {
    const holders = (part: string, all: SyncReport['bridges'] = []) =>
      all.map((holder) => ({ name: `${part} ${holder.name}`, confirmed: this.knows(holder, revision) }))
    const leased = [
      ...holders('authz-bridge', this.sync?.bridges),
      ...holders('toolset-server', this.sync?.toolsetServers),
    ]
    const gateways = new Set([...(this.#gatewaysChanged.get(revision) ?? this.gateways.gateways()), ...also])
    const replicas = [...gateways].flatMap((gateway) => {
      const live = this.gateways.live(gateway)
      const expected = live.length === 0 && this.#waitForGateways && this.#world.gateway(gateway).served
      if (expected || this.#rollCall) return { name: `gateway ${gateway}`, confirmed: false }
      return live.map(({ replica, through }) => ({
        name: `gateway ${gateway} ${replica}`,
        confirmed: through >= revision,
      }))
    })
    return [{ name: 'tuple-syncer', confirmed: this.tuplesWritten(revision) }, ...leased, ...replicas]
  }

  /** Resolves with no names once the revision is enforced, or with those who have not confirmed when the signal fires. */
  async waitUntilEnforced(revision: number, also: string[], signal: AbortSignal): Promise<string[]> {
    for (;;) {
      const unconfirmed = this.confirmations(revision, also).flatMap(({ name, confirmed }) =>
        confirmed ? [] : name,
      )
      if (unconfirmed.length === 0 || signal.aborted) return unconfirmed
      await once(this.events, 'change', { signal }).catch(() => {})
    }
  }

  close(): void {
    for (const stop of this.#stops) stop()
  }
}
