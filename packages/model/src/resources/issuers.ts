import { z } from 'zod'
import { limits } from '../limits.ts'
import { issuerNameForm } from '../subjects.ts'
import { httpUrl, printable } from './fields.ts'
import { caCertificates } from './upstream-security.ts'

const values = z.array(printable).min(1).max(limits.audiencesPerGateway)

/** What the main issuer and each further one can be given. */
export const issuerFields = {
  issuer: httpUrl.optional().describe("The OpenID issuer of callers' tokens."),
  audiences: values.optional().describe('A token must carry one of these.'),
  clientIds: values
    .optional()
    .describe('For Cognito: an access token with no audience is accepted if its client_id is one of these.'),
  requiredClaims: z
    .record(printable, values)
    .optional()
    .describe('Claims that a token must have, each with the values that will do.'),
  jwksUrl: httpUrl.optional().describe("Default: found by the issuer's OpenID discovery document."),
  identityClaim: printable
    .optional()
    .describe('The claim that names the caller, by default sub. An email counts only when verified.'),
  groupsClaim: printable
    .optional()
    .describe('The claim that lists the groups, by default groups. Dots reach into a nested claim.'),
}

const clusterAudience = /^https:\/\/kubernetes\.default\.svc(\.|$)/

const furtherIssuer = z
  .strictObject({
    name: z
      .string()
      .regex(
        new RegExp(`^${issuerNameForm}$`),
        'must be up to 32 lower-case letters, digits and inner hyphens, starting with a letter',
      )
      .describe('Its subjects carry this, as in user@NAME:ID. It means one issuer across the installation.'),
    ...issuerFields,
    issuer: httpUrl.describe('The value of the iss claim in its tokens.'),
    ca: caCertificates
      .optional()
      .describe("PEM certificates to fetch its keys with, in place of the system's."),
    inCluster: z
      .boolean()
      .optional()
      .describe('It is the Kubernetes cluster that Toolplane runs in, whose API server has its keys.'),
  })
  .refine(({ audiences, clientIds }) => audiences ?? clientIds, 'must have audiences or clientIds')
  .refine(
    ({ inCluster, jwksUrl, ca }) => !(inCluster && (jwksUrl || ca)),
    'must not have inCluster together with jwksUrl or ca',
  )
  // An upstream that was handed such a token could use it at the cluster's API.
  .refine(
    ({ issuer, audiences = [] }) => !audiences.some((one) => one === issuer || clusterAudience.test(one)),
    "must have an audience of Toolplane's own, and not that of the issuer's or the cluster's API",
  )

export type FurtherIssuer = z.infer<typeof furtherIssuer>

export const furtherIssuers = z
  .array(furtherIssuer)
  .max(limits.furtherIssuers)
  .superRefine((issuers, context) => {
    for (const field of ['name', 'issuer'] as const) {
      const index = issuers.findIndex((one, at) => issuers.findIndex((it) => it[field] === one[field]) < at)
      if (index >= 0) context.addIssue({ code: 'custom', path: [index, field], message: 'is listed twice' })
    }
  })
