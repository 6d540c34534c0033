import { isPlainObject } from 'es-toolkit'
import { limits } from './limits.ts'
import { actorOf, type Claims, clientOf, programOf, statedClientOf, text } from './program-tokens.ts'
import type { Subject } from './subjects.ts'

export interface ClaimNames {
  identityClaim: string
  groupsClaim: string
}

export const defaultClaimNames: ClaimNames = { identityClaim: 'sub', groupsClaim: 'groups' }

/** Who a verified token speaks for. */
export interface Caller extends Subject {
  type: 'user' | 'service_account' | 'anonymous'
  /** Their plain names. They are of the caller's own issuer. */
  groups: string[]
  /** The issuer left the groups out, since there are too many. */
  groupsOverflowed?: true
  displayName?: string
  /** The OAuth client that the token was issued to. */
  client?: string
  /** The token's `sub`, which differs from `id` for a service account or another identity claim. */
  sub?: string
  /** What a program would be called as a person. A Block of that name holds, but no grant to it counts. */
  alias?: Subject
}

export const anonymousCaller: Caller = { type: 'anonymous', id: '', groups: [] }

/** Dots in a name reach into objects. Claims have dots of their own too, as Auth0's URLs do, and those come first. */
export function claimAt(claims: unknown, name: string): unknown {
  if (!isPlainObject(claims)) return undefined
  if (Object.hasOwn(claims, name)) return claims[name]
  for (let dot = name.lastIndexOf('.'); dot > 0; dot = name.lastIndexOf('.', dot - 1)) {
    const outer = name.slice(0, dot)
    if (Object.hasOwn(claims, outer)) return claimAt(claims[outer], name.slice(dot + 1))
  }
  return undefined
}

/** Entra says where the groups could be fetched, or only that there are some. */
const lacksGroups = (claims: Claims, groupsClaim: string): boolean =>
  claimAt(claims._claim_names, groupsClaim) !== undefined || (groupsClaim === 'groups' && !!claims.hasgroups)

/** What to add to a refusal of such a caller. Nothing can block a group, so one that is left out only costs access. */
export const groupsOverflowedHint =
  "The token holds no groups, because its issuer found too many to list. Have the issuer send only the application's groups, or grant to the person or a team."

/** Reads the caller from verified claims of one issuer, or says why they name no one. `readToken` finds that issuer. */
export function callerFromClaims(
  claims: Claims,
  names: ClaimNames & { name?: string },
): Caller | { problem: string } {
  const claimed = claimAt(claims, names.groupsClaim)
  const groups = (Array.isArray(claimed) ? claimed : [claimed]).filter(
    (group): group is string => !!text(group),
  )
  if (groups.length > limits.groupsPerToken) {
    return { problem: `the token holds more than ${limits.groupsPerToken} groups` }
  }
  const client = clientOf(claims) ?? actorOf(claims)
  const displayName =
    text(claims.preferred_username) ?? text(claims.email) ?? text(claims.name) ?? text(claims.username)
  const sub = text(claims.sub)
  const id = text(claimAt(claims, names.identityClaim))
  const issuer = names.name && { issuer: names.name }
  const overflowed = claimed === undefined && lacksGroups(claims, names.groupsClaim)
  const rest = {
    ...issuer,
    groups,
    ...(overflowed && { groupsOverflowed: overflowed }),
    displayName,
    client,
    sub,
  }
  const program = programOf(claims)
  if (program) {
    const caller: Caller = { type: 'service_account', id: program, ...rest }
    // A token that is plainly its client's was never taken for a person, who may have the same id.
    if (id && (!sub || sub !== statedClientOf(claims))) caller.alias = { type: 'user', id, ...issuer }
    return caller
  }
  if (!id) return { problem: `the token has no "${names.identityClaim}" claim` }
  if (names.identityClaim === 'email' && claims.email_verified !== true) {
    return { problem: 'the email address in the token is not verified' }
  }
  return { type: 'user', id, ...rest }
}
