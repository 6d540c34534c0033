import type { Manager } from '@toolplane/model'
import { SignJWT } from 'jose'
import { z } from 'zod'

export const serviceTokenIssuer = 'toolplane'

export const serviceSecret = z
  .string()
  .min(32, 'must be at least 32 characters')
  .describe(
    "Signs the API tokens of Toolplane's own writers, such as the operator. Its holder is an administrator.",
  )

/** A short-lived API token for a writer that has no account with the identity provider. */
export const signServiceToken = (secret: string, name: string, manager: Manager): Promise<string> =>
  new SignJWT({ manager })
    .setProtectedHeader({ alg: 'HS256' })
    .setIssuer(serviceTokenIssuer)
    .setAudience(serviceTokenIssuer)
    .setSubject(name)
    .setExpirationTime('10m')
    .sign(Buffer.from(secret))
