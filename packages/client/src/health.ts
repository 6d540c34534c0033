import type { Health, TokenQuestion, TokenReadings } from '@toolplane/api'
import type { ApiRequest, CallOptions } from './request.ts'

export const health = (request: ApiRequest) => ({
  /** Checks each dependency now. `route` is `namespace/name`. */
  health: ({ route, signal }: CallOptions & { route?: string } = {}) =>
    request<Health>('GET', ['health'], { query: { route }, signal }),
  /** How a gateway and the API would read a token with these claims. */
  readToken: (body: TokenQuestion, options?: CallOptions) =>
    request<TokenReadings>('POST', ['tokens', 'read'], { ...options, body }),
})
