import {
  type Caller,
  callerFromClaims,
  formatSubject,
  gatewayAudiences,
  type Manager,
  managers,
  type World,
} from '@toolplane/model'
import { discoverJwksUrl, serviceTokenIssuer } from '@toolplane/service-kit'
import { createRemoteJWKSet, decodeJwt, errors, type JWTVerifyGetKey, jwtVerify } from 'jose'
import { z } from 'zod'
import type { RouteServiceSettings } from '../settings.ts'
import { ApiProblem } from './problems.ts'

/** Who is using the API. */
export interface Principal {
  /** How history names them. */
  actor: string
  /** Named in the settings, or one of Toolplane's own writers. */
  administrator: boolean
  manager: Manager
  /** Absent for Toolplane's own writers. */
  caller?: Caller
  audiences: string[]
  /** When they last gave the identity provider their credentials, in seconds since the epoch. */
  signedInAt?: number
  /** The token says that someone else acts for its subject (RFC 8693). */
  delegated?: boolean
  /** The trace context of their request, which its revision keeps. */
  traceparent?: string
}

const unauthorized = (detail: string) => new ApiProblem(401, 'unauthorized', detail)

export function createAuthenticator(settings: RouteServiceSettings, world: World) {
  const {
    TOOLPLANE_API_ISSUER: issuer,
    TOOLPLANE_API_AUDIENCE: audience,
    TOOLPLANE_SERVICE_SECRET: secret,
  } = settings
  const claimNames = {
    identityClaim: settings.TOOLPLANE_API_IDENTITY_CLAIM,
    groupsClaim: settings.TOOLPLANE_API_GROUPS_CLAIM,
  }
  const admins = new Set(settings.TOOLPLANE_ADMINS)
  let keys: JWTVerifyGetKey | undefined

  async function verifyService(token: string, key: string): Promise<Principal> {
    const options = {
      algorithms: ['HS256'],
      audience: serviceTokenIssuer,
      requiredClaims: ['exp', 'sub'],
      clockTolerance: 5,
    }
    const { payload } = await jwtVerify(token, Buffer.from(key), options)
    const manager = z.enum(managers).safeParse(payload.manager).data
    if (!manager) throw unauthorized('the token names no manager')
    return { actor: `system:${payload.sub}`, administrator: true, manager, audiences: [] }
  }

  async function verifyPerson(token: string, by: string): Promise<Principal> {
    keys ??= createRemoteJWKSet(new URL(settings.TOOLPLANE_API_JWKS_URL ?? (await discoverJwksUrl(by))), {
      cooldownDuration: 2000,
    })
    const { payload } = await jwtVerify(token, keys, {
      issuer: by,
      audience,
      requiredClaims: ['exp'],
      clockTolerance: 5,
    })
    // A gateway hands its tokens to upstreams, which could otherwise spend them here.
    const audiences = [payload.aud ?? []].flat()
    const shared = gatewayAudiences(world).find((name) => audiences.includes(name))
    if (shared)
      throw unauthorized(
        `the token also carries "${shared}", a gateway's audience; use one for the API alone`,
      )
    const caller = callerFromClaims(payload, claimNames)
    if ('problem' in caller) throw unauthorized(caller.problem)
    const actor = formatSubject(caller)
    const administrator = admins.has(actor) || caller.groups.some((group) => admins.has(`group:${group}`))
    const signedInAt = typeof payload.auth_time === 'number' ? payload.auth_time : undefined
    const delegated = payload.act !== undefined
    return { actor, administrator, manager: 'api', caller, audiences, signedInAt, delegated }
  }

  return async (authorization: string | undefined): Promise<Principal> => {
    const token = /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1]
    if (!token) throw unauthorized('send a bearer token')
    try {
      const { iss } = decodeJwt(token)
      if (secret && iss === serviceTokenIssuer) return await verifyService(token, secret)
      if (issuer && iss === issuer) return await verifyPerson(token, issuer)
      throw unauthorized("the token is not from the API's issuer")
    } catch (error) {
      if (error instanceof ApiProblem) throw error
      const keysMissing =
        !(error instanceof errors.JOSEError) ||
        ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'].includes(error.code)
      if (keysMissing)
        throw new ApiProblem(503, 'unavailable', "the identity provider's keys cannot be fetched")
      throw unauthorized(`the token is refused: ${error.message}`)
    }
  }
}
