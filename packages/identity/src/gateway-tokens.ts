import { EventEmitter, once } from 'node:events'
import { tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import { type GatewayAccess, limits, requiredClaims } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { errors, type JSONWebKeySet, type JWTPayload } from 'jose'
import { LRUCache } from 'lru-cache'
import { KeyKeeper, type KeySet } from './key-keeper.ts'
import { tokenVerifier } from './verify-token.ts'

export interface TokenOptions {
  log: Logger
  refreshMs: number
  saved?: KeySet
  onKeys(keys: KeySet): void
}

const refetchEveryMs = 1000
const keyWaitMs = 3000

export const expiryOf = ({ exp = Infinity }: JWTPayload): number => (exp + tokenLeewaySeconds) * 1000

/** Verifies one gateway's tokens. A client sends the same one with every request, so each is checked once. */
export class GatewayTokens {
  readonly #keeper: KeyKeeper
  readonly #fetched = new EventEmitter().setMaxListeners(0)
  readonly #verified = new LRUCache<string, JWTPayload>({
    maxSize: limits.verifiedTokenBytes,
    sizeCalculation: (_, token) => 3 * token.length,
  })
  #basis?: { access: GatewayAccess; keys?: KeySet; verify: ReturnType<typeof tokenVerifier> }
  #refetchedAt = -Infinity

  constructor({ onKeys, ...options }: TokenOptions) {
    let known = options.saved
    this.#keeper = new KeyKeeper({
      ...options,
      changed: () => {
        const { current } = this.#keeper
        if (current && current !== known) onKeys(current)
        known = current
        this.#fetched.emit('done')
      },
    })
  }

  /** Why no token can be checked, if none can. */
  problem = (): string | undefined => (this.#keeper.current?.keys.length ? undefined : this.#keeper.problem)

  /** Rejects a token that the gateway would refuse. */
  async verify(access: GatewayAccess, token: string): Promise<JWTPayload> {
    const known = this.#basisFor(access) && this.#verified.get(token)
    if (known && Date.now() < expiryOf(known)) return known
    try {
      return await this.#check(access, token)
    } catch (error) {
      // The gateway may have heard of a new key first.
      if (!(error instanceof errors.JWKSNoMatchingKey) || !(await this.#refetch())) throw error
      return this.#check(access, token)
    }
  }

  stop = (): void => this.#keeper.stop()

  async #check(access: GatewayAccess, token: string): Promise<JWTPayload> {
    const basis = this.#basisFor(access)
    if (!basis) throw new Error('the gateway takes no tokens')
    const claims = await basis.verify(token)
    if (basis === this.#basis) this.#verified.set(token, claims)
    return claims
  }

  #basisFor(access: GatewayAccess) {
    if (access.auth.mode === 'none') return undefined
    if (access !== this.#basis?.access) this.#keeper.follow({ access })
    const keys = this.#keeper.current
    if (access !== this.#basis?.access || keys !== this.#basis.keys) {
      const jwks = { keys: keys?.keys ?? [] } as JSONWebKeySet
      this.#basis = { access, keys, verify: tokenVerifier(access.auth, requiredClaims, jwks) }
      this.#verified.clear()
    }
    return this.#basis
  }

  /** Says whether a fetch has ended since. */
  async #refetch(): Promise<boolean> {
    if (!this.#keeper.expected && performance.now() - this.#refetchedAt > refetchEveryMs) {
      this.#refetchedAt = performance.now()
      this.#keeper.refresh()
    }
    if (!this.#keeper.expected) return false
    return once(this.#fetched, 'done', { signal: AbortSignal.timeout(keyWaitMs) }).then(
      () => true,
      () => false,
    )
  }
}
