import type { Struct } from './struct.ts'

/** ext_authz metadata: the verified token's claims. */
export const claimsMetadataKey = 'caipe.auth'

/** ext_authz metadata, in auth mode `optional` only: `{anonymous: boolean}`. */
export const callerMetadataKey = 'toolplane.caller'

/** ExtMcp metadata: whatever the bridge put in the `metadata` of this request's CheckResponse. */
export const authzMetadataKey = 'authz'

/**
 * What the proxy vouches for. It silently drops metadata that it cannot evaluate,
 * so a request with no claims is anonymous only when the proxy says so.
 */
export function credentialsOf(metadata: Record<string, Struct>): Struct | 'anonymous' | undefined {
  return (
    metadata[claimsMetadataKey] ?? (metadata[callerMetadataKey]?.anonymous === true ? 'anonymous' : undefined)
  )
}

/** In the metadata of an allowed request: a body that the proxy takes in place of the client's. */
export const newBodyField = 'body'

/** In the same, on a route that takes linked accounts: a digest of its links, by which the proxy caches their tokens. */
export const linksField = 'links'
