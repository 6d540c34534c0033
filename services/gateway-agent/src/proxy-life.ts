import type { ProxyProbe } from './proxy-probe.ts'

/** Follows the proxy from start to stop by its metrics port, which it closes on SIGTERM while it still serves. */
export class ProxyLife {
  version?: string
  /** It was told to stop, and did not crash. */
  stopping = false
  #open = false

  constructor(private readonly probe: ProxyProbe) {}

  async observe(): Promise<void> {
    const open = await this.probe.metricsPortOpen()
    if (open === this.#open) return
    this.#open = open
    this.stopping = !open && (await this.probe.marker()) !== undefined
    if (open) this.version = await this.probe.version()
  }
}
