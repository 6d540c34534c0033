import { fgaSettings } from '@toolplane/fga/settings'
import { agentContextSettings } from '@toolplane/identity/agent-context'
import { setting } from '@toolplane/service-kit'
import { z } from 'zod'
import { deadlineSettings } from '../decision/deadline.ts'
import { grpcSettings } from '../grpc-server.ts'

const only = (text: string) => `CAIPE profile: ${text}`

export const caipeSettings = z.object({
  ...grpcSettings,
  ...agentContextSettings,
  ...deadlineSettings,
  OPENFGA_TOKEN: fgaSettings.OPENFGA_TOKEN,
  OPENFGA_HTTP: setting.url.default('http://openfga:8080').describe(only("OpenFGA's HTTP API.")),
  OPENFGA_STORE_NAME: z.string().default('caipe-openfga'),
  OPENFGA_STORE_ID: z.string().optional().describe(only('the store, in place of a search by name.')),
  OPENFGA_RELATION: z.string().default('can_call').describe(only('the relation that every request needs.')),
  OPENFGA_OBJECT: z.string().default('mcp_gateway:list').describe(only('the object of that relation.')),
  OPENFGA_BYPASS_SUBS: setting.list.prefault('').describe(only('subjects that are allowed everything.')),
  JWT_JWKS_URL: setting.url
    .optional()
    .describe(only('the keys that verify bearer tokens. Without it, no token is believed.')),
  JWT_ISSUER: z.string().optional().describe(only("a bearer's issuer.")),
  JWT_AUDIENCES: setting.list.optional().describe(only("a bearer's audiences.")),
  JWT_ALGORITHMS: setting.list.prefault('RS256').describe(only("a bearer's algorithms.")),
  CAIPE_CALLER_TOOL_CHECK_ENABLED: setting.flag
    .prefault('off')
    .describe(only('whether the caller needs a grant of the tool too.')),
  CAIPE_RESTRICTED_MCP_SERVERS: setting.list.prefault('').describe(only('servers that need `can_invoke`.')),
  CAIPE_ORG_KEY: z.string().default('caipe').describe(only('the organization of the knowledge base.')),
  AUDIT_SERVICE_URL: setting.url.optional().describe(only('where audit events are posted.')),
  AUDIT_LOG_BACKEND: z.string().default('service').describe(only('any other value stops the posting.')),
  TENANT_ID: z.string().default('default').describe(only('goes into audit events.')),
  AUDIT_SUBJECT_SALT: z.string().default('caipe-098-audit').describe(only('salts the hash of a subject.')),
})

export type CaipeSettings = z.output<typeof caipeSettings>
