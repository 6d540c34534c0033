import { type GatewayAccess, issuersOf, requiredClaims, type TrustedIssuer } from '@toolplane/model'
import type { ProxyJwtAuth } from './proxy-config.ts'
import type { ProxySite } from './proxy-site.ts'

export type KeyFiles = Pick<ProxySite, 'jwksFile' | 'furtherJwksFiles'>

/**
 * The audiences that the proxy checks. It can neither follow which Toolsets hold a route nor judge a token by its
 * client, so where those count it checks none, and the bridge and toolset-server do.
 */
export const proxyAudiences = ({ audiences, clientIds }: TrustedIssuer, { publicUrl }: GatewayAccess) =>
  publicUrl || clientIds ? undefined : audiences

/** Gives nothing for a gateway that takes no tokens. A further issuer is left out until the site has its keys. */
export function renderJwtAuth(access: GatewayAccess, site: KeyFiles): ProxyJwtAuth | undefined {
  const providers = issuersOf(access.auth).flatMap((trusted) => {
    const further = trusted.name && site.furtherJwksFiles?.[trusted.issuer]
    if (trusted.name && !further) return []
    const audiences = proxyAudiences(trusted, access)
    return {
      issuer: trusted.issuer,
      ...(audiences && { audiences }),
      jwks: { file: further || site.jwksFile },
      jwtValidationOptions: {
        requiredClaims: audiences ? requiredClaims.toSpliced(2, 0, 'aud') : requiredClaims,
      },
    }
  })
  const [main, further] = providers
  const mode = access.auth.mode === 'jwt' ? 'strict' : 'optional'
  return further ? { mode, providers } : main && { mode, ...main }
}
