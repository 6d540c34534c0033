import { type GatewayAuth, issuersOf, someOf } from '@toolplane/model'
import { type KeeperOptions, KeyKeeper, type KeySet } from './key-keeper.ts'

/** Keeps the keys of each issuer that a gateway trusts. Each is fetched apart, so that one's outage is its own. */
export class KeyRing {
  /** The main issuer's first, and none while the gateway takes no tokens. No two sets have the same key id. */
  current: KeySet[] = []
  #keepers = new Map<string, KeyKeeper>()
  #clashes: string[] = []
  #saved: KeySet[]

  constructor(private readonly options: KeeperOptions & { saved?: KeySet[] }) {
    this.#saved = options.saved ?? []
  }

  get problem(): string | undefined {
    const problems = [...this.#keepers.values()].flatMap(({ problem }) => problem ?? [])
    return [...problems, ...this.#clashes].join('; ') || undefined
  }

  /** Whether some issuer's first answer is still awaited. */
  get expected(): boolean {
    return [...this.#keepers.values()].some(({ expected }) => expected)
  }

  keeperOf = (issuer: string): KeyKeeper | undefined => this.#keepers.get(issuer)

  follow(auth: GatewayAuth | undefined): void {
    const [before, saved] = [this.#keepers, this.#saved]
    const changed = () => {
      this.#gather()
      this.options.changed()
    }
    this.#keepers = new Map()
    for (const trusted of issuersOf(auth)) {
      const { issuer } = trusted
      const known = saved.find((set) => set.issuer === issuer) ?? { issuer, keys: [] }
      const keeper = before.get(issuer) ?? new KeyKeeper(known, { ...this.options, changed })
      this.#keepers.set(issuer, keeper)
      keeper.follow(trusted)
    }
    for (const [issuer, keeper] of before) if (!this.#keepers.has(issuer)) keeper.stop()
    this.#saved = []
    this.#gather()
  }

  stop(): void {
    for (const keeper of this.#keepers.values()) keeper.stop()
  }

  /**
   * The proxy gives a token to the first issuer that has its key id. So an id stays with the main issuer, or else with
   * the one that had it before: no further issuer can shut out another's callers by publishing its ids.
   */
  #gather(): void {
    const sets = Array.from(this.#keepers.values(), ({ current }) => current)
    const held = new Map(this.current.flatMap(({ issuer, keys }) => keys.map(({ kid }) => [kid, issuer])))
    const owners = new Map<unknown, string>()
    for (const { issuer, keys } of sets) {
      for (const { kid } of keys) {
        const owner = owners.get(kid)
        if (!owner || (owner !== sets[0]?.issuer && held.get(kid) === issuer)) owners.set(kid, issuer)
      }
    }
    const clashes: string[] = []
    const gathered = sets.map(({ issuer, keys }) => {
      const lost = keys.filter(({ kid }) => owners.get(kid) !== issuer)
      const ids = someOf(lost.map(({ kid }) => JSON.stringify(String(kid).slice(0, 64))))
      if (ids)
        clashes.push(
          `keys of ${issuer} are left out, since ${owners.get(lost[0]?.kid)} has the same ids: ${ids}`,
        )
      return { issuer, keys: keys.filter((key) => !lost.includes(key)) }
    })
    for (const clash of clashes) if (!this.#clashes.includes(clash)) this.options.log.warn(clash)
    this.#clashes = clashes
    if (JSON.stringify(gathered) !== JSON.stringify(this.current)) this.current = gathered
  }
}
