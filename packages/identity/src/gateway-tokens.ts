import { EventEmitter, once } from 'node:events'
import { tokenLeewaySeconds } from '@toolplane/gateway-protocol'
import { type GatewayAccess, limits, requiredClaims } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { decodeJwt, errors, type JSONWebKeySet, type JWTPayload } from 'jose'
import { LRUCache } from 'lru-cache'
import type { KeySettings } from './issuer-fetch.ts'
import type { KeyKeeper, KeySet } from './key-keeper.ts'
import { KeyRing } from './key-ring.ts'
import { tokenVerifier } from './verify-token.ts'

export interface TokenOptions {
  log: Logger
  settings: KeySettings
  saved?: KeySet[]
  onKeys?(keys: KeySet[]): void
}

/** The token's issuer has no keys here, so it can be neither accepted nor called invalid. */
export class KeysUnavailable extends Error {}

const refetchEveryMs = 1000
const keyWaitMs = 3000

export const expiryOf = ({ exp = Infinity }: JWTPayload): number => (exp + tokenLeewaySeconds) * 1000

/** Verifies one gateway's tokens. A client sends the same one with every request, so each is checked once. */
export class GatewayTokens {
  readonly #ring: KeyRing
  readonly #fetched = new EventEmitter().setMaxListeners(0)
  readonly #verified = new LRUCache<string, JWTPayload>({
    maxSize: limits.verifiedTokenBytes,
    sizeCalculation: (_, token) => 3 * token.length,
  })
  readonly #refetchedAt = new WeakMap<KeyKeeper, number>()
  #access?: GatewayAccess
  #basis?: { keys: KeySet[]; verify: ReturnType<typeof tokenVerifier> }

  constructor({ onKeys, ...options }: TokenOptions) {
    let known = options.saved
    this.#ring = new KeyRing({
      ...options,
      changed: () => {
        const { current } = this.#ring
        if (current !== known) onKeys?.(current)
        known = current
        this.#fetched.emit('done')
      },
    })
  }

  /** Checks the signature, the issuer and the times. `readToken` must then judge the audience. */
  async verify(access: GatewayAccess, token: string): Promise<JWTPayload> {
    const known = this.#basisFor(access) && this.#verified.get(token)
    if (known && Date.now() < expiryOf(known)) return known
    const keeper = this.#ring.keeperOf(String(decodeJwt(token).iss))
    if (!keeper) throw new Error('the token is not from an issuer of the gateway')
    try {
      return await this.#check(access, token)
    } catch (error) {
      if (!(error instanceof errors.JWKSNoMatchingKey)) throw error
      // The gateway may have heard of a new key first.
      await this.#refetch(keeper)
      if (keeper.current.keys.length === 0) throw new KeysUnavailable(keeper.problem)
      return this.#check(access, token)
    }
  }

  stop = (): void => this.#ring.stop()

  async #check(access: GatewayAccess, token: string): Promise<JWTPayload> {
    const basis = this.#basisFor(access)
    const claims = await basis.verify(token)
    if (basis === this.#basis) this.#verified.set(token, claims)
    return claims
  }

  #basisFor(access: GatewayAccess) {
    if (access !== this.#access) this.#ring.follow(access.auth)
    this.#access = access
    const keys = this.#ring.current
    if (keys !== this.#basis?.keys) {
      const providers = keys.map((set) => ({
        issuer: set.issuer,
        requiredClaims,
        jwks: set as JSONWebKeySet,
      }))
      this.#basis = { keys, verify: tokenVerifier(providers) }
      this.#verified.clear()
    }
    return this.#basis
  }

  async #refetch(keeper: KeyKeeper): Promise<void> {
    if (
      !keeper.expected &&
      performance.now() - (this.#refetchedAt.get(keeper) ?? -Infinity) > refetchEveryMs
    ) {
      this.#refetchedAt.set(keeper, performance.now())
      keeper.refresh()
    }
    const signal = AbortSignal.timeout(keyWaitMs)
    while (keeper.expected && !signal.aborted) await once(this.#fetched, 'done', { signal }).catch(() => {})
  }
}
