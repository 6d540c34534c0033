import { randomBytes } from 'node:crypto'
import { join } from 'node:path'
import { type GatewayPolicySpec, gatewayNamespace, loopbackHosts, servicesIn } from '@toolplane/model'
import type { Environment } from '@toolplane/service-kit'
import { apiAudience, gatewayAudience } from '../issuer/issuer.ts'
import { loopback, loopbackUrl } from '../ports.ts'
import { readState, writeState } from '../state-file.ts'
import type { BootContext } from './context.ts'

export const adminSubject = 'user:admin'

async function remembered(file: string, fresh: string): Promise<string> {
  const saved = await readState<string>(file)
  if (saved) return saved
  await writeState(file, fresh)
  return fresh
}

/** OpenFGA may be shared, and a syncer refuses the store of another installation. */
const storeNameOf = (dir: string): Promise<string> =>
  remembered(join(dir, 'store-name.json'), `toolplane-dev-${randomBytes(6).toString('hex')}`)

const newSecret = () => randomBytes(32).toString('hex')

/** The user's environment, with what makes the services find each other and trust the dev issuer. */
export async function devSettings(
  { dir, environment, ports }: BootContext,
  { issuer, jwksUrl }: { issuer: string; jwksUrl: string },
): Promise<Environment> {
  const gatewayDefaults: GatewayPolicySpec = {
    auth: { issuer, jwksUrl, audiences: [gatewayAudience] },
    allowedUpstreams: loopbackHosts,
    trustedUpstreams: [...servicesIn(gatewayNamespace), ...loopbackHosts],
  }
  const bridge = `${loopback}:${await ports.take('bridge')}`
  const broker = `${loopback}:${await ports.take('broker')}`
  return {
    ...environment,
    OPENFGA_STORE_NAME: environment.OPENFGA_STORE_NAME || (await storeNameOf(dir)),
    TOOLPLANE_SERVICE_SECRET: environment.TOOLPLANE_SERVICE_SECRET || newSecret(),
    TOOLPLANE_BROKER_KEYS:
      environment.TOOLPLANE_BROKER_KEYS || (await remembered(join(dir, 'broker-key.json'), newSecret())),
    TOOLPLANE_BROKER_ROOT_SECRET: newSecret(),
    TOOLPLANE_BROKER_BIND: broker,
    TOOLPLANE_BROKER_ADDRESS: environment.TOOLPLANE_BROKER_ADDRESS || broker,
    TOOLPLANE_GATEWAY_DEFAULTS: environment.TOOLPLANE_GATEWAY_DEFAULTS || JSON.stringify(gatewayDefaults),
    TOOLPLANE_WAIT_FOR_GATEWAYS: environment.TOOLPLANE_WAIT_FOR_GATEWAYS || 'true',
    TOOLPLANE_ADMINS: [adminSubject, environment.TOOLPLANE_ADMINS].filter(Boolean).join(','),
    TOOLPLANE_API_ADDRESS: `${loopback}:${await ports.take('api')}`,
    TOOLPLANE_CONSOLE_URL: environment.TOOLPLANE_CONSOLE_URL || loopbackUrl(await ports.take('api')),
    TOOLPLANE_API_ISSUER: issuer,
    TOOLPLANE_API_JWKS_URL: jwksUrl,
    TOOLPLANE_API_AUDIENCE: apiAudience,
    EXT_AUTHZ_GRPC_BIND: bridge,
    TOOLPLANE_BRIDGE_ADDRESS: bridge,
  }
}
