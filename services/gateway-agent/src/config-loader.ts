import { setTimeout as sleep } from 'node:timers/promises'
import type { ConfigFile, ProxyDirectory } from './proxy-directory.ts'
import type { ProxyProbe } from './proxy-probe.ts'

export type Outcome = 'served' | 'refused' | 'missed' | 'down'

// The proxy waits 250 ms after a rename, then takes about half a second for each megabyte.
const patienceMs = ({ text }: ConfigFile): number => 500 + text.length / 1000

const attempts = 3

/** Gets one file at a time into the proxy. */
export class ConfigLoader {
  /** The marker that the proxy last answered with. Nothing while it is down. */
  seen?: string
  /** The last file that the proxy was seen to serve, or the one that it booted from. */
  good: ConfigFile
  onDisk: ConfigFile

  constructor(
    private readonly directory: ProxyDirectory,
    private readonly probe: ProxyProbe,
    private readonly onWrite: () => void,
    found: ConfigFile,
  ) {
    this.good = this.onDisk = found
  }

  async observe(): Promise<void> {
    this.seen = await this.probe.marker()
  }

  /** A refused file is replaced by the last good one, or the proxy's next start would fail. */
  async load(file: ConfigFile, signal: AbortSignal): Promise<Outcome> {
    if (file.text !== this.onDisk.text) await this.#write(file)
    for (let attempt = 1; ; attempt++) {
      await this.#await(file, patienceMs(file) * attempt, signal)
      if (this.seen === undefined) return 'down'
      if (this.seen === file.marker) {
        const isNew = this.good !== file
        this.good = this.onDisk = file
        if (isNew) await this.directory.removeFilesUnusedBy(file)
        return 'served'
      }
      // After one write the gauge may still speak of an earlier file.
      if (attempt > 1 && (await this.probe.refusedLastFile())) {
        await this.#write(this.good)
        return 'refused'
      }
      if (attempt === attempts) return 'missed'
      // The proxy misses a rename that lands during a reload.
      await this.#write(file)
    }
  }

  async #write(file: ConfigFile): Promise<void> {
    await this.directory.writeConfig(file)
    this.onDisk = file
    this.onWrite()
  }

  /** Polls tightly at first, since a new route is not Ready until this ends. */
  async #await({ marker }: ConfigFile, forMs: number, signal: AbortSignal): Promise<void> {
    const start = performance.now()
    for (;;) {
      await this.observe()
      const waited = performance.now() - start
      if (this.seen === marker || this.seen === undefined || waited > forMs) return
      await sleep(Math.min(1 + waited / 30, 10), undefined, { signal })
    }
  }
}
