import type { RouteTable } from '@toolplane/model'
import { discoverJwksUrl, type Logger, startWorker, type Worker } from '@toolplane/service-kit'
import { fetchKeys } from './fetch-keys.ts'

export interface KeySet {
  issuer: string
  keys: object[]
}

const retryMs = 1000
const graceMs = 2000

/** Keeps the signing keys of the issuer that a gateway trusts. */
export class KeyKeeper {
  /** Nothing while the route table asks for no tokens. */
  current?: KeySet
  problem?: string
  /** True for a short while after a change of source or a `refresh`, until the first answer. */
  expected = false
  #source?: string
  #worker?: Worker
  #timer?: NodeJS.Timeout

  constructor(
    private readonly options: { log: Logger; refreshMs: number; saved?: KeySet; changed(): void },
  ) {}

  follow({ access }: Pick<RouteTable, 'access'>): void {
    const auth = access?.auth.mode === 'none' ? undefined : access?.auth
    const source = auth && JSON.stringify([auth.issuer, auth.jwksUrl])
    if (source === this.#source) return
    this.stop()
    const held = this.#source === undefined ? this.options.saved : this.current
    this.options.saved = undefined
    this.#source = source
    this.current = auth && (held?.issuer === auth.issuer ? held : { issuer: auth.issuer, keys: [] })
    this.problem = undefined
    this.expected = auth !== undefined
    if (!auth) return

    const { issuer, jwksUrl } = auth
    const { log, refreshMs } = this.options
    if (!this.current?.keys.length) this.problem = `the keys of ${issuer} have not been fetched yet`
    this.#timer = setTimeout(() => this.#settle(this.problem), graceMs)
    this.#worker = startWorker({ task: 'fetch the keys', log, everyMs: refreshMs }, async (signal) => {
      try {
        const keys = await fetchKeys(jwksUrl ?? (await discoverJwksUrl(issuer)), signal)
        if (signal.aborted) return
        if (JSON.stringify(keys) !== JSON.stringify(this.current?.keys)) this.current = { issuer, keys }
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
