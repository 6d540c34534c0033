import { natsSettings } from '@toolplane/events'
import { agentContextSettings } from '@toolplane/identity/agent-context'
import { keySettings } from '@toolplane/identity/issuer-fetch'
import { setting } from '@toolplane/service-kit'
import { z } from 'zod'

export const settings = z.object({
  ...natsSettings,
  ...agentContextSettings,
  TOOLPLANE_TOOLSET_BIND: setting.address
    .prefault('0.0.0.0:9200')
    .describe("Where it serves gateways' proxies."),
  TOOLPLANE_GATEWAY_URLS: setting
    .json(z.record(z.string(), setting.url))
    .prefault('{}')
    .describe(
      "Where it reaches each gateway, as a JSON object by namespace/name. Default: the Service of the gateway's name.",
    ),
  TOOLPLANE_TOOLSET_DIR: z
    .string()
    .optional()
    .describe(
      'Where it keeps what it last knew, so that calls go on if it restarts while the control plane is down.',
    ),
  TOOLPLANE_TOOLSET_LIST_DEADLINE_SECONDS: setting.seconds
    .max(30)
    .prefault('0.5')
    .describe(
      'How long a list waits for a route that it must ask. The client is told when a later answer arrives.',
    ),
  TOOLPLANE_TOOLSET_FINISH_SECONDS: setting.seconds
    .max(3600)
    .prefault('20')
    .describe('How long calls in progress may go on once it stops listening.'),
  ...keySettings,
})

export type Settings = z.output<typeof settings>
