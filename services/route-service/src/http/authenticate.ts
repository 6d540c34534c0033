import {
  audiencesOf,
  type Caller,
  formatSubject,
  gatewayIssuers,
  gatewayMarkOf,
  groupSubjects,
  type Manager,
  managers,
  nameClash,
  readToken,
  type TrustedIssuer,
  type World,
} from '@toolplane/model'
import { serviceTokenIssuer } from '@toolplane/service-kit'
import type { WriteKey } from '@toolplane/store/queries/write-keys'
import { decodeJwt, errors, type JWTPayload, jwtVerify } from 'jose'
import { z } from 'zod'
import type { RouteServiceSettings } from '../settings.ts'
import { apiIssuersOf } from './api-issuers.ts'
import { issuerKeys } from './issuer-keys.ts'
import { ApiProblem } from './problems.ts'
import { tokenFault } from './token-fault.ts'

/** Who is using the API. */
export interface Principal {
  /** How history names them. */
  actor: string
  /** Named in the settings, or one of Toolplane's own writers. */
  administrator: boolean
  manager: Manager
  /** Absent for Toolplane's own writers. */
  caller?: Caller
  /** Whose token it is. */
  issuer?: TrustedIssuer
  audiences: string[]
  /** Those of their token. */
  claims?: JWTPayload
  /** The trace context of their request, which its revision keeps. */
  traceparent?: string
  /** The Idempotency-Key of their request. */
  writeKey?: WriteKey
}

const unauthorized = (detail: string) => new ApiProblem(401, 'unauthorized', detail)

export function createAuthenticator(settings: RouteServiceSettings, world: World) {
  const secret = settings.TOOLPLANE_SERVICE_SECRET
  const issuers = apiIssuersOf(settings)
  const admins = new Set(settings.TOOLPLANE_ADMINS)
  const keysOf = issuerKeys(settings)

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

  async function verifyPerson(token: string, issuer: TrustedIssuer): Promise<Principal> {
    const { payload } = await jwtVerify(token, await keysOf(issuer), {
      requiredClaims: ['exp'],
      clockTolerance: 5,
    })
    const caller = readToken(payload, [issuer])
    if ('problem' in caller) throw unauthorized(caller.problem)
    // A gateway hands its tokens to upstreams, which could otherwise spend them here.
    const mark = gatewayMarkOf(world, payload)
    if (mark) throw unauthorized(`the token ${mark}; use one for the API alone`)
    // The setting may have come after a policy that took the name.
    const clash = nameClash(issuer, gatewayIssuers(world))
    if (clash) throw unauthorized(`TOOLPLANE_API_ISSUERS differs from a GatewayPolicy, where ${clash}`)
    const actor = formatSubject(caller)
    const administrator = [actor, ...groupSubjects(actor, caller.groups)].some((one) => admins.has(one))
    const audiences = audiencesOf(payload)
    return { actor, administrator, manager: 'api', caller, issuer, audiences, claims: payload }
  }

  return async (authorization: string | undefined): Promise<Principal> => {
    const token = /^bearer +(\S+)$/i.exec(authorization ?? '')?.[1]
    if (!token) throw unauthorized('send a bearer token')
    try {
      const { iss } = decodeJwt(token)
      if (secret && iss === serviceTokenIssuer) return await verifyService(token, secret)
      const issuer = issuers.find((one) => one.issuer === iss)
      if (issuer) return await verifyPerson(token, issuer)
      throw unauthorized("the token is not from the API's issuer")
    } catch (error) {
      if (error instanceof ApiProblem) throw error
      const keysMissing =
        !(error instanceof errors.JOSEError) ||
        ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'].includes(error.code)
      if (keysMissing)
        throw new ApiProblem(503, 'unavailable', "the identity provider's keys cannot be fetched")
      throw unauthorized(`the token ${tokenFault(error)}`)
    }
  }
}
