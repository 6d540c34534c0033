import { readSettings, type Service } from '@toolplane/service-kit'
import { z } from 'zod'
import { caipeProfile } from './caipe/profile.ts'
import type { RunningBridge } from './grpc-server.ts'
import { toolplaneProfile } from './toolplane/profile.ts'

export type { RunningBridge }

const profiles = { toolplane: toolplaneProfile, caipe: caipeProfile }

const choice = z.object({
  TOOLPLANE_BRIDGE_PROFILE: z
    .enum(['toolplane', 'caipe'])
    .optional()
    .describe('Which bridge to be. The default is caipe when OPENFGA_HTTP is set and NATS_URL is not.'),
  OPENFGA_HTTP: z.string().optional(),
  NATS_URL: z.string().optional(),
})

export const authzBridge: Service<RunningBridge> = {
  name: 'authz-bridge',
  // For the reference. Each profile reads only its own.
  settings: z.object({ ...choice.shape, ...caipeProfile.settings.shape, ...toolplaneProfile.settings.shape }),
  async start(environment, runtime) {
    const { TOOLPLANE_BRIDGE_PROFILE, OPENFGA_HTTP, NATS_URL } = readSettings(choice, environment)
    const profile = TOOLPLANE_BRIDGE_PROFILE ?? (OPENFGA_HTTP && !NATS_URL ? 'caipe' : 'toolplane')
    return profiles[profile].start(environment, runtime)
  },
}
