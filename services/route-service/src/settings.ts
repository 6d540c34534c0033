import { natsSettings } from '@toolplane/events'
import { fgaSettings } from '@toolplane/fga/settings'
import { clusterKeySettings } from '@toolplane/identity/issuer-fetch'
import {
  defaultApiAudience,
  defaultClaimNames,
  furtherIssuers,
  gatewayPolicySpec,
  issuerFields,
} from '@toolplane/model'
import * as fields from '@toolplane/model/fields'
import { serviceSecret, setting } from '@toolplane/service-kit'
import { databaseSettings } from '@toolplane/store'
import { z } from 'zod'
import { signInSettings } from './console/settings.ts'
import { discoverySettings } from './discovery/settings.ts'
import { apiIssuerConflict } from './http/api-issuers.ts'

export const routeServiceSettings = z
  .object({
    ...databaseSettings,
    ...natsSettings,
    ...fgaSettings,
    OPENFGA_URL: setting.url
      .optional()
      .describe("OpenFGA's HTTP API. With it, `explain` checks its answer there."),
    TOOLPLANE_API_ADDRESS: setting.address.prefault('0.0.0.0:8080').describe('Where the API listens.'),
    TOOLPLANE_API_ISSUER: setting.url.optional().describe('The OpenID issuer of API tokens.'),
    TOOLPLANE_API_AUDIENCE: z
      .string()
      .default(defaultApiAudience)
      .describe("The API's own audience. No gateway may share it."),
    TOOLPLANE_API_CLIENT_IDS: setting.list
      .optional()
      .describe('For Cognito: the clients, separated by commas, whose access tokens need no audience.'),
    TOOLPLANE_API_REQUIRED_CLAIMS: setting
      .json(issuerFields.requiredClaims)
      .optional()
      .describe('Claims that an API token must have, as JSON: `{"hd": ["example.com"]}`.'),
    TOOLPLANE_API_JWKS_URL: setting.url
      .optional()
      .describe("Where the issuer's keys are. By default, its discovery document says."),
    TOOLPLANE_API_IDENTITY_CLAIM: z
      .string()
      .default(defaultClaimNames.identityClaim)
      .describe('The claim of an API token that names the person.'),
    TOOLPLANE_API_GROUPS_CLAIM: z
      .string()
      .default(defaultClaimNames.groupsClaim)
      .describe('The claim of an API token that lists its groups.'),
    TOOLPLANE_API_ISSUERS: setting
      .json(furtherIssuers)
      .prefault('[]')
      .describe("Further issuers of API tokens, as JSON in the form of a GatewayPolicy's `auth.issuers`."),
    ...clusterKeySettings,
    TOOLPLANE_CONSOLE_CLIENT_ID: z
      .string()
      .optional()
      .describe("The public client, at the API's issuer, that the console and `login` sign in with."),
    TOOLPLANE_CONSOLE_URL: fields.httpUrl
      .transform((url) => new URL(url).origin)
      .optional()
      .describe(
        "Where people's browsers reach the console. Linking an account needs it, and a refusal's link to a request.",
      ),
    ...signInSettings,
    TOOLPLANE_ADMINS: setting.list
      .pipe(z.array(fields.subject(['user', 'service_account', 'group'])))
      .prefault('')
      .describe('The administrators, as subjects separated by commas: `user:alice,group:platform`.'),
    TOOLPLANE_SERVICE_SECRET: serviceSecret.optional(),
    TOOLPLANE_GATEWAY_DEFAULTS: setting
      .json(gatewayPolicySpec)
      .prefault('{}')
      .describe(
        "A GatewayPolicy's spec, as JSON. It supplies each field that a gateway's own policy leaves out, and `agentClients` of both count.",
      ),
    TOOLPLANE_WAIT_FOR_GATEWAYS: setting.flag
      .prefault('false')
      .describe('Makes `wait=enforced` also wait for the first replica of a gateway that has none.'),
    TOOLPLANE_PROBE_SECONDS: setting.seconds
      .prefault('300')
      .describe('How often each upstream is asked for its tools.'),
    ...discoverySettings,
    CAIPE_AGENT_CONTEXT_HMAC_SECRET: z
      .string()
      .optional()
      .describe("Signs `local` agent contexts. The same as the bridge's."),
    CAIPE_AGENT_CONTEXT_LOCAL_MAX_AGE_SECONDS: setting.count
      .min(1)
      .optional()
      .describe('How long those contexts last. The default is 8 hours.'),
  })
  .refine(
    (settings) =>
      settings.TOOLPLANE_API_ISSUER ?? settings.TOOLPLANE_API_ISSUERS[0] ?? settings.TOOLPLANE_SERVICE_SECRET,
    {
      path: ['TOOLPLANE_API_ISSUER'],
      error: 'must be set, or TOOLPLANE_SERVICE_SECRET; otherwise no one could use the API',
    },
  )
  .superRefine((settings, context) => {
    const message = apiIssuerConflict(settings, settings.TOOLPLANE_GATEWAY_DEFAULTS.auth?.issuers)
    if (message) context.addIssue({ code: 'custom', path: ['TOOLPLANE_API_ISSUERS'], message })
  })

export type RouteServiceSettings = z.output<typeof routeServiceSettings>
