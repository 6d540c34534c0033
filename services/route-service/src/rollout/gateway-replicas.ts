import { type GatewayReport, reportLifetimeMs } from '@toolplane/events'
import type { World } from '@toolplane/model'
import { isEqual } from 'es-toolkit'

export interface GatewayReplica extends GatewayReport {
  /** Its proxy serves the gateway's route table as of this revision, or of a later one. Zero while it serves none. */
  through: number
}

/** One that stopped reporting without saying that it was leaving. It may have crashed, or may still serve. */
export interface SilentReplica extends Pick<GatewayReplica, 'gateway' | 'replica' | 'through'> {
  since: Date
}

interface Heard {
  report: GatewayReport
  heardAt: number
  through: number
  /** The revision that it serves, once that is known to be of this history. */
  served: number
  asked?: boolean
}

interface RevisionIds {
  /** Of recent revisions only. */
  idOf(revision: number): string | undefined
  readId(revision: number): Promise<string | undefined>
  /** Called when an id that had to be read has changed how far a replica has got. */
  changed(): void
}

// Nothing tells a replica that crashed from one that is cut off, so each is remembered for a while.
const silentRememberedMs = 86_400_000
const silentPerGateway = 20

const noProgress = { through: 0, served: 0, asked: false }

/** What the gateways' agents have reported. */
export class GatewayReplicas {
  readonly #world: World
  readonly #ids: RevisionIds
  readonly #replicas = new Map<string, Map<string, Heard>>()
  readonly #silent = new Map<string, SilentReplica[]>()
  readonly #changedAt = new Map<string, number>()
  readonly #reached = new Map<string, { through: number; url?: string; toolsets?: boolean }>()

  constructor(world: World, ids: RevisionIds) {
    this.#world = world
    this.#ids = ids
  }

  /** Says whether the report is news. */
  hear(report: GatewayReport): boolean {
    const replicas = this.#replicas.get(report.gateway) ?? new Map<string, Heard>()
    const before = replicas.get(report.replica)
    this.#replicas.set(report.gateway, replicas)
    const { through, served } = before && isEqual(before.report.serving, report.serving) ? before : noProgress
    if (!before) this.#keepSilent(report.gateway, ({ replica }) => replica !== report.replica)
    if (report.leaving) replicas.delete(report.replica)
    else replicas.set(report.replica, { report, heardAt: performance.now(), through, served })
    // Judged now, while the route table is the one that it was answering: the next revision may change the digest.
    this.live(report.gateway)
    return !isEqual(before?.report, report)
  }

  tableChanged(gateway: string): void {
    this.#changedAt.set(gateway, this.#world.revision)
  }

  gateways = (): Iterable<string> => this.#replicas.keys()

  live(gateway: string): GatewayReplica[] {
    return Array.from(this.#replicas.get(gateway)?.values() ?? [], (heard) => {
      const { serving, url, toolsets } = heard.report
      const { revision } = this.#world
      this.#placeInHistory(heard)
      // A route table may change and change back, with the one in between still on its way to the proxy.
      const caughtUp = serving && heard.served >= (this.#changedAt.get(gateway) ?? 0)
      if (caughtUp && serving.digest === this.#world.routeTable(gateway).digest) heard.through = revision
      else if (heard.served < revision) heard.through = Math.max(heard.through, heard.served)
      if (serving && heard.through >= (this.#reached.get(gateway)?.through ?? 0)) {
        this.#reached.set(gateway, { through: heard.through, url, toolsets })
      }
      return { ...heard.report, through: heard.through }
    })
  }

  /** A route table from before a restore has a number that now means another revision, so only the id can tell. */
  #placeInHistory(heard: Heard): void {
    const { revision = 0, revisionId } = heard.report.serving ?? {}
    if (heard.served === revision || heard.asked || revision > this.#world.revision) return
    const recent = this.#ids.idOf(revision)
    if (recent && revisionId === recent) heard.served = revision
    if (recent) return
    heard.asked = true
    this.#ids.readId(revision).then(
      (id) => {
        if (!id || id !== revisionId) return
        heard.served = revision
        this.#ids.changed()
      },
      // The replica's next report asks again.
      () => {},
    )
  }

  /** The furthest that any replica has got, and where it listened. It outlasts the replica. */
  reached = (gateway: string) => this.#reached.get(gateway)

  /** Newest first. */
  silent = (gateway: string): SilentReplica[] => this.#silent.get(gateway) ?? []

  allSilent = (): SilentReplica[] => [...this.#silent.values()].flat()

  #keepSilent(gateway: string, stays: (silent: SilentReplica) => boolean): void {
    const kept = this.silent(gateway).filter(stays).slice(0, silentPerGateway)
    if (kept.length > 0) this.#silent.set(gateway, kept)
    else this.#silent.delete(gateway)
  }

  /** Stops counting silent replicas as live, and says whether there were any. */
  expire(): boolean {
    let changed = false
    for (const [gateway, replicas] of this.#replicas) {
      for (const [replica, { heardAt, through }] of replicas) {
        const quietMs = performance.now() - heardAt
        if (quietMs <= reportLifetimeMs) continue
        changed = replicas.delete(replica)
        const since = new Date(Date.now() - quietMs)
        this.#silent.set(gateway, [{ gateway, replica, through, since }, ...this.silent(gateway)])
      }
      if (replicas.size === 0) this.#replicas.delete(gateway)
    }
    for (const gateway of this.#silent.keys()) {
      const exists = !!this.#world.objects.get('ToolGateway', gateway)
      this.#keepSilent(gateway, ({ since }) => exists && Date.now() - since.getTime() < silentRememberedMs)
    }
    for (const gateway of this.#reached.keys()) {
      if (!this.#world.objects.get('ToolGateway', gateway)) this.#reached.delete(gateway)
    }
    return changed
  }

  /** After a restore from backup, numbers that were reached mean other revisions. */
  forgetProgress(): void {
    this.#reached.clear()
    this.#changedAt.clear()
    for (const silent of this.allSilent()) silent.through = 0
    for (const replicas of this.#replicas.values()) {
      for (const [name, heard] of replicas) replicas.set(name, { ...heard, ...noProgress })
    }
  }
}
