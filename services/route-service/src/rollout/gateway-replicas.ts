import { type GatewayReport, reportLifetimeMs } from '@toolplane/events'
import type { World } from '@toolplane/model'
import { isEqual } from 'es-toolkit'

export interface GatewayReplica extends GatewayReport {
  /** Its proxy serves the gateway's plan as of this revision, or of a later one. Zero while it serves none. */
  through: number
}

interface Heard {
  report: GatewayReport
  heardAt: number
  through: number
}

/** What the gateways' agents have reported. */
export class GatewayReplicas {
  readonly #world: World
  readonly #replicas = new Map<string, Map<string, Heard>>()
  readonly #changedAt = new Map<string, number>()
  readonly #reached = new Map<string, { through: number; url?: string }>()

  constructor(world: World) {
    this.#world = world
  }

  /** Says whether the report is news. */
  hear(report: GatewayReport): boolean {
    const replicas = this.#replicas.get(report.gateway) ?? new Map<string, Heard>()
    const before = replicas.get(report.replica)
    this.#replicas.set(report.gateway, replicas)
    if (report.leaving) replicas.delete(report.replica)
    else
      replicas.set(report.replica, {
        report,
        heardAt: performance.now(),
        through: before && isEqual(before.report.serving, report.serving) ? before.through : 0,
      })
    // Judged now, while the plan is the one that it was answering: the next revision may change the digest.
    this.live(report.gateway)
    return !isEqual(before?.report, report)
  }

  planChanged(gateway: string): void {
    this.#changedAt.set(gateway, this.#world.revision)
  }

  gateways = (): Iterable<string> => this.#replicas.keys()

  live(gateway: string): GatewayReplica[] {
    return Array.from(this.#replicas.get(gateway)?.values() ?? [], (heard) => {
      const { serving, url } = heard.report
      const { revision } = this.#world
      // A plan may change and change back, with the one in between still on its way to the proxy.
      const caughtUp = serving && serving.revision >= (this.#changedAt.get(gateway) ?? 0)
      if (caughtUp && serving.digest === this.#world.plan(gateway).digest) heard.through = revision
      else if (serving && serving.revision < revision)
        heard.through = Math.max(heard.through, serving.revision)
      if (serving && heard.through >= (this.#reached.get(gateway)?.through ?? 0)) {
        this.#reached.set(gateway, { through: heard.through, url })
      }
      return { ...heard.report, through: heard.through }
    })
  }

  /** The furthest that any replica has got, and where it listened. It outlasts the replica. */
  reached = (gateway: string) => this.#reached.get(gateway)

  /** Forgets silent replicas, and gives their gateways. */
  expire(): string[] {
    const changed: string[] = []
    for (const [gateway, replicas] of this.#replicas) {
      for (const [name, { heardAt }] of replicas) {
        if (performance.now() - heardAt > reportLifetimeMs && replicas.delete(name)) changed.push(gateway)
      }
      if (replicas.size === 0) this.#replicas.delete(gateway)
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
    for (const replicas of this.#replicas.values()) for (const heard of replicas.values()) heard.through = 0
  }
}
