import { natsSettings } from '@toolplane/events'
import { keySettings } from '@toolplane/identity/issuer-fetch'
import { defaultCredentialsDirectory } from '@toolplane/model'
import { brokerRootSecret, setting } from '@toolplane/service-kit'
import { databaseSettings } from '@toolplane/store'
import { z } from 'zod'

export const brokerSettings = z.object({
  ...databaseSettings,
  ...natsSettings,
  ...keySettings,
  TOOLPLANE_BROKER_BIND: setting.address
    .prefault('0.0.0.0:8090')
    .describe('Where gateways ask for tokens. Browsers never come here.'),
  TOOLPLANE_BROKER_KEYS: setting.list
    .pipe(z.array(z.string().min(32, 'must be at least 32 characters')).min(1))
    .describe(
      "Random keys that encrypt people's tokens, separated by commas. The first encrypts, and any decrypts.",
    ),
  TOOLPLANE_BROKER_ROOT_SECRET: brokerRootSecret,
  TOOLPLANE_CONSOLE_IS_PUBLIC: setting.flag
    .prefault('false')
    .describe(
      'Authorization servers can reach the console, so its client metadata document is preferred to registering.',
    ),
  TOOLPLANE_CREDENTIALS_DIR: z
    .string()
    .default(defaultCredentialsDirectory)
    .describe('Holds the secrets of the OAuth clients that GatewayPolicies name.'),
})

export type BrokerSettings = z.output<typeof brokerSettings>
