import {
  type ClaimNames,
  furtherIssuers,
  type GatewayAccess,
  issuerFields,
  routePath,
  type TrustedIssuer,
  withIssuerDefaults,
} from '@toolplane/model'
import { attempt, omit } from 'es-toolkit'
import stringify from 'safe-stable-stringify'
import { z } from 'zod'

type Main = Pick<TrustedIssuer, 'issuer' | 'audiences' | 'clientIds' | 'requiredClaims'>

/** What a bridge checks of a token whose signature the proxy has verified. */
export interface TokenRules extends Main {
  /** Without where their keys are. */
  issuers?: z.infer<typeof furtherIssuers>
  /** Under this, the route's own URLs are audiences. */
  publicUrl?: string
  /** The route's path by namespace and name. */
  path?: string
}

/** Gives nothing for one issuer with a list of audiences, which the proxy checks in full. */
export function tokenRulesOf(
  { auth, publicUrl }: GatewayAccess,
  route?: Parameters<typeof routePath>[0],
): TokenRules | undefined {
  if (auth.mode === 'none') return undefined
  const { issuer, audiences, clientIds, requiredClaims, issuers } = auth
  if (!(clientIds || requiredClaims || issuers || publicUrl)) return undefined
  return {
    issuer,
    audiences,
    clientIds,
    requiredClaims,
    issuers: issuers?.map((one) => omit(one, ['jwksUrl', 'ca', 'inCluster'])),
    publicUrl,
    path: publicUrl && route && routePath(route),
  }
}

/** The main one first. */
export const issuersIn = ({ issuers = [], ...main }: TokenRules, names: ClaimNames): TrustedIssuer[] => [
  { ...main, identityClaim: names.identityClaim, groupsClaim: names.groupsClaim },
  ...issuers.map(withIssuerDefaults),
]

export const encodeTokenRules = ({ requiredClaims, issuers, ...rest }: TokenRules) => ({
  ...rest,
  requiredClaims: stringify(requiredClaims),
  issuers: stringify(issuers),
})

const mostTexts = 1000

/** The same text comes with every request, so it is read once. */
function json<Value extends object>(schema: z.ZodType<Value | undefined>) {
  const known = new Map<string, Value>()
  return z.string().transform((text, context) => {
    const value = known.get(text) ?? attempt(() => schema.parse(JSON.parse(text)))[1]
    if (known.size > mostTexts) known.clear()
    if (value) known.set(text, value)
    else context.addIssue({ code: 'custom', message: 'cannot be read' })
    return value ?? z.NEVER
  })
}

const text = z.string().min(1)
const words = text.transform((joined) => joined.split(' '))

export const encodedTokenRules = {
  issuer: text.optional(),
  audiences: words.optional(),
  clientIds: words.optional(),
  requiredClaims: json(issuerFields.requiredClaims).optional(),
  issuers: json(furtherIssuers).optional(),
  publicUrl: text.optional(),
  path: text.optional(),
}

/** Rules that lack their issuer are `incomplete`. They must not pass for none, since the proxy may have left the audience unchecked. */
export function decodeTokenRules(
  given: z.output<z.ZodObject<typeof encodedTokenRules>>,
): TokenRules | 'incomplete' | undefined {
  const { issuer, audiences, clientIds, requiredClaims, issuers, publicUrl, path } = given
  if (issuer)
    return { issuer, audiences: audiences ?? [], clientIds, requiredClaims, issuers, publicUrl, path }
  return audiences || clientIds || requiredClaims || issuers || publicUrl || path ? 'incomplete' : undefined
}
