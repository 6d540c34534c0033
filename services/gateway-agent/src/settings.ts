import { isIP } from 'node:net'
import { natsSettings } from '@toolplane/events'
import { keySettings } from '@toolplane/identity/issuer-fetch'
import { defaultCredentialsDirectory } from '@toolplane/model'
import { bridgeTimeoutSeconds } from '@toolplane/proxy-config'
import { setting } from '@toolplane/service-kit'
import { z } from 'zod'

const port = setting.count.min(1).max(65535)

const listenAddress = setting.address.refine(
  ({ host }) => isIP(host) !== 0,
  'must be an IP address and a port',
)

const backendAddress = setting.address.refine(
  ({ host }) => !host.includes(':'),
  'must be a name or an IPv4 address; agentgateway takes no IPv6 address here',
)

export const settings = z
  .object({
    ...natsSettings,
    TOOLPLANE_GATEWAY: z
      .string()
      .regex(/^[^/]+\/[^/]+$/, 'must be namespace/name')
      .describe('The ToolGateway that this proxy serves, as namespace/name.'),
    TOOLPLANE_PROXY_DIR: z
      .string()
      .describe('A directory that the proxy sees at the same path. It loads config.json.'),
    TOOLPLANE_CREDENTIALS_DIR: z
      .string()
      .default(defaultCredentialsDirectory)
      .describe("Holds the files of the GatewayPolicy's credentials. Nothing outside it is read."),
    TOOLPLANE_BRIDGE_ADDRESS: backendAddress.describe('Where the proxy reaches the authz bridge.'),
    TOOLPLANE_TOOLSET_ADDRESS: backendAddress
      .optional()
      .describe('Where the proxy reaches toolset-server. Without it, this gateway serves no Toolset.'),
    TOOLPLANE_BROKER_ADDRESS: setting.address
      .optional()
      .describe('Where the token broker listens. Without it, this gateway serves no linked accounts.'),
    TOOLPLANE_BROKER_SECRET: z
      .string()
      .min(1)
      .optional()
      .describe('Proves this gateway to the token broker.'),
    TOOLPLANE_BRIDGE_TIMEOUT_SECONDS: setting.count
      .min(1)
      .max(300)
      .prefault(String(bridgeTimeoutSeconds))
      .describe("How long the proxy waits for a decision. Keep it above the bridges' own deadline."),
    TOOLPLANE_PROXY_PORT: port.prefault('4000').describe('Where the proxy serves MCP clients.'),
    TOOLPLANE_PROXY_MARKER_PORT: port
      .prefault('4001')
      .describe('Where the proxy says which config it serves. Keep it out of the Service.'),
    TOOLPLANE_PROXY_STATS_ADDRESS: listenAddress.prefault('127.0.0.1:15020').describe("The proxy's metrics."),
    TOOLPLANE_PROXY_READINESS_ADDRESS: listenAddress
      .prefault('0.0.0.0:15021')
      .describe("The proxy's readiness probe."),
    TOOLPLANE_CONFIG_ADDRESS: setting.address
      .optional()
      .describe(
        "Serves a read-only /config for CAIPE's discovery, to anyone who can reach it. Default: off.",
      ),
    TOOLPLANE_GATEWAY_URL: setting.url
      .optional()
      .describe("Where clients reach this replica, when that is not the gateway's Service."),
    ...keySettings,
  })
  .refine((given) => given.TOOLPLANE_PROXY_PORT !== given.TOOLPLANE_PROXY_MARKER_PORT, {
    path: ['TOOLPLANE_PROXY_MARKER_PORT'],
    error: 'must differ from TOOLPLANE_PROXY_PORT',
  })
