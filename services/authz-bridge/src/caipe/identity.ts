import { type CheckRequest, claimsMetadataKey, type Struct } from '@toolplane/gateway-protocol'
import { subjectObject } from '@toolplane/model'
import type { Logger } from '@toolplane/service-kit'
import { createRemoteJWKSet, jwtVerify } from 'jose'
import type { Deadline } from '../decision/deadline.ts'
import type { CaipeSettings } from './settings.ts'

export interface Identity {
  sub: string
  /** The caller in OpenFGA. */
  principal: string
}

const firstText = (sources: unknown[], claim: string): string | undefined =>
  sources
    .map((source) => (source as Struct | null | undefined)?.[claim])
    .find((value): value is string => typeof value === 'string' && value !== '')

export function identityReader(settings: CaipeSettings, log: Logger) {
  const keys = settings.JWT_JWKS_URL && createRemoteJWKSet(new URL(settings.JWT_JWKS_URL))
  const expected = {
    issuer: settings.JWT_ISSUER,
    audience: settings.JWT_AUDIENCES?.length ? settings.JWT_AUDIENCES : undefined,
    algorithms: settings.JWT_ALGORITHMS,
  }

  /** A bad bearer refuses nothing by itself: the gateway's word may still name the caller. */
  async function bearerClaims(header: string | undefined, deadline: Deadline): Promise<Struct | undefined> {
    if (!keys || !header?.startsWith('Bearer ')) return undefined
    try {
      return (await deadline.within(() => jwtVerify(header.slice('Bearer '.length).trim(), keys, expected)))
        .payload
    } catch (err) {
      log.warn({ err }, 'ignoring a bearer that cannot be verified')
      return undefined
    }
  }

  return async (request: CheckRequest, deadline: Deadline): Promise<Identity | undefined> => {
    const { headers, metadata, context } = request
    // Such a gateway of Toolplane's leaves the audience and the issuer's name to a bridge of Toolplane's own profile.
    if (context.fingerprint && context.issuer) {
      log.warn("refusing a gateway whose tokens only Toolplane's own profile can judge")
      return undefined
    }
    const bearer = await bearerClaims(headers.authorization, deadline)
    const vouched = [metadata[claimsMetadataKey], metadata['dev.agentgateway.jwt']].flatMap((source) => [
      source,
      source?.claims,
    ])
    const sub = firstText([bearer, ...vouched], 'sub')
    if (!sub) return undefined
    const isAccount = firstText([...vouched, bearer], 'preferred_username')?.startsWith('service-account-')
    return { sub, principal: subjectObject({ type: isAccount ? 'service_account' : 'user', id: sub }) }
  }
}
