import type { GatewayReport } from '@toolplane/events'
import type { KeySet } from '@toolplane/identity/key-keeper'
import type { KeyRing } from '@toolplane/identity/key-ring'
import { shortHash } from '@toolplane/model'
import { configText, type ProxySite } from '@toolplane/proxy-config'
import type { ConfigLoader, Outcome } from './config-loader.ts'
import type { CredentialKeeper, Supplies } from './credential-keeper.ts'
import type { ConfigFile, CurrentTable } from './proxy-directory.ts'

const closedMarker = 'closed'
const retryRefusedMs = 30_000

const problems: Record<Outcome, string | undefined> = {
  served: undefined,
  down: 'the proxy does not answer',
  missed: 'the proxy has not loaded the newest config',
  refused: 'the proxy refused the newest config and serves the last good one; its log says why',
}

export const closedConfig = (site: ProxySite): ConfigFile => ({
  marker: closedMarker,
  text: configText({ gateway: '', routes: [] }, site, closedMarker),
})

/** Brings the proxy to the newest route table, keys and credentials, and knows how far it has got. */
export class ConfigKeeper {
  wanted?: CurrentTable
  problem?: string
  /** The last route table that the proxy was seen to serve. */
  confirmed?: CurrentTable
  /** Why some of that route table's routes are left out. */
  unusable: GatewayReport['unusable']
  #rendered?: ConfigFile
  #refused?: { digest: string; at: number }

  constructor(
    private readonly siteWith: (keys: KeySet[]) => ProxySite,
    private readonly loader: ConfigLoader,
    private readonly keys: KeyRing,
    private readonly credentials: CredentialKeeper,
  ) {}

  get serving(): GatewayReport['serving'] {
    const pointer = this.confirmed?.pointer
    if (!pointer || !this.loader.seen?.startsWith(pointer.digest)) return undefined
    return { digest: pointer.digest, revision: pointer.revision, revisionId: pointer.revisionId }
  }

  get refused(): true | undefined {
    return this.#refused ? true : undefined
  }

  unready(): string | undefined {
    const { seen, good, onDisk } = this.loader
    if (seen === undefined) return problems.down
    if (seen === closedMarker) return 'the proxy serves no route table yet'
    if (good.marker && seen !== good.marker && seen !== onDisk.marker) return 'the proxy serves another file'
    // One issuer's outage must not keep the others' callers out, but the main one is waited for at first.
    const [main, ...further] = good.keys ?? []
    const others =
      further.some(({ keys }) => keys.length > 0) && !this.keys.keeperOf(main?.issuer ?? '')?.expected
    return main?.keys.length === 0 && !others ? 'the proxy has no keys to check tokens with' : undefined
  }

  async advance(signal: AbortSignal): Promise<void> {
    const { wanted, confirmed, loader } = this
    if (!wanted) return loader.observe()
    const { current: keys, expected } = this.keys
    const { digest } = wanted.pointer
    if (this.#refused?.digest === digest && performance.now() - this.#refused.at < retryRefusedMs) {
      // The route table that still serves must go on losing the keys and credentials that are withdrawn.
      const sameIssuer = keys[0]?.issuer === loader.good.keys?.[0]?.issuer
      if (!confirmed || !this.serving || !sameIssuer) return loader.observe()
      return void (await this.#load(confirmed, keys, signal))
    }
    const outcome = await this.#load(wanted, keys, signal)
    this.problem = problems[outcome]
    this.#refused = outcome === 'refused' ? { digest, at: performance.now() } : undefined
    // A caller who waited for this route table would otherwise meet a 401 just before the keys arrive.
    if (outcome === 'served' && !expected) this.confirmed = wanted
  }

  async #load(current: CurrentTable, keys: KeySet[], signal: AbortSignal): Promise<Outcome> {
    const { loader, credentials } = this
    const supplies = await credentials.suppliesFor(current.table)
    // Only the proxy knows every certificate that it refuses, and it would not start on a file that holds one.
    const untried = supplies.certificates.filter((path) => !loader.good.credentials?.has(path))
    if (untried.length > 0) {
      await loader.observe()
      if (loader.seen === undefined) return 'down'
    }
    const outcome = await loader.load(this.#fileFor(current, keys, supplies), signal)
    if (outcome === 'refused' && untried.length > 0) {
      credentials.judged(untried, false)
      return this.#load(current, keys, signal)
    }
    if (outcome === 'served') {
      credentials.judged(untried, true)
      this.unusable = Object.keys(supplies.unusable).length > 0 ? supplies.unusable : undefined
    }
    return outcome
  }

  #fileFor({ pointer, table }: CurrentTable, keys: KeySet[], { paths, texts }: Supplies): ConfigFile {
    const site = { ...this.siteWith(keys), credentialFiles: paths }
    // The site names the keys and credentials, so a rotation is confirmed like any other change.
    const marker = `${pointer.digest}.${shortHash(JSON.stringify(site))}`
    if (this.#rendered?.marker !== marker)
      this.#rendered = { marker, keys, credentials: texts, text: configText(table, site, marker) }
    return this.#rendered
  }
}
