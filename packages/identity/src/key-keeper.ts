import { limits, type TrustedIssuer } from '@toolplane/model'
import { type Logger, startWorker, type Worker } from '@toolplane/service-kit'
import { fetchKeys } from './fetch-keys.ts'
import { type KeySettings, keySourceOf } from './issuer-fetch.ts'

export interface KeySet {
  issuer: string
  keys: { kid?: unknown }[]
}

export interface KeeperOptions {
  log: Logger
  settings: KeySettings
  changed(): void
}

const retryMs = 1000
const graceMs = 2000

/** Keeps the signing keys of one issuer. */
export class KeyKeeper {
  problem?: string
  /** True for a short while after a change of source or a `refresh`, until the first answer. */
  expected = false
  #source?: string
  #worker?: Worker
  #timer?: NodeJS.Timeout

  constructor(
    public current: KeySet,
    private readonly options: KeeperOptions,
  ) {}

  follow(trusted: TrustedIssuer): void {
    const { name, issuer, jwksUrl, ca, inCluster } = trusted
    const source = JSON.stringify([jwksUrl, ca, inCluster])
    if (source === this.#source) return
    this.stop()
    this.#source = source
    this.problem =
      this.current.keys.length > 0 ? undefined : `the keys of ${issuer} have not been fetched yet`
    this.expected = true

    const { log, settings } = this.options
    const everyMs = settings.TOOLPLANE_JWKS_REFRESH_SECONDS * 1000
    this.#timer = setTimeout(() => this.#settle(this.problem), graceMs)
    this.#worker = startWorker({ task: 'fetch the keys', log, everyMs }, async (signal) => {
      try {
        const { url, get } = await keySourceOf(trusted, settings)
        const keys = await fetchKeys(url, signal, get)
        if (signal.aborted) return
        // The proxy may read them once for each route, and all callers wait while it does.
        if (name && keys.length > limits.keysPerFurtherIssuer)
          throw new Error(`it has more than ${limits.keysPerFurtherIssuer}`)
        if (JSON.stringify(keys) !== JSON.stringify(this.current.keys)) this.current = { issuer, keys }
        this.#settle(keys.length > 0 ? undefined : `${issuer} publishes no key that the proxy can use`)
      } catch (error) {
        if (signal.aborted) return
        const { message, cause } = error as Error
        const detail = (cause instanceof Error && cause.message) || message
        this.#settle(`cannot fetch the keys of ${issuer}: ${detail.slice(0, 200)}`)
        this.#timer = setTimeout(() => this.#worker?.wake(), retryMs)
      }
    })
  }

  /** Fetches them ahead of time. `changed` is called when that ends. */
  refresh(): void {
    this.expected = this.#worker !== undefined
    this.#worker?.wake()
  }

  /** Does not wait for a fetch under way, whose answer is ignored. */
  stop(): void {
    clearTimeout(this.#timer)
    void this.#worker?.stop()
  }

  #settle(problem: string | undefined): void {
    clearTimeout(this.#timer)
    if (problem && problem !== this.problem) this.options.log.warn(problem)
    this.problem = problem
    this.expected = false
    this.options.changed()
  }
}
