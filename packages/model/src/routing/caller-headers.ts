/** The header in which CAIPE sends a person's token for a provider such as GitHub. */
export const providerTokenHeader = 'x-caipe-provider-token'

/** Marks a request that has passed the gateway agent's stream relay. No route may ask for it. */
export const relayHeader = 'x-toolplane-relay-token'

/** Proves to the bridge which Toolset a request came through. By its name it carries a credential, so no upstream gets it. */
export const toolsetHeader = 'x-toolplane-toolset-token'

const credentialWord =
  /token(?!s)|secret|passw|pwd|credential|bearer|jwt|auth(?!or(?!i[sz]ation))|(key|cookie)($|[-_])|(^|[-_])(pat|creds?)($|[-_])/

// The first three follow the route's upstreamAuth. Mcp-Param-* repeats a call's own arguments.
const judgedElsewhere = /^(authorization|proxy-authorization|cookie|mcp-.*|(x-)?idempotency-key)$/

/**
 * Whether a header, named in lower case, reaches only the routes that ask for it. That goes by its name and by the
 * gateway's `callerHeaders`, and never by what routes ask for, or one tenant could take headers from another's route.
 */
export const carriesCredential = (header: string, listed: readonly string[] = []): boolean =>
  listed.includes(header) || (credentialWord.test(header) && !judgedElsewhere.test(header))
