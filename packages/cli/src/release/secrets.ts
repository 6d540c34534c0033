import { randomBytes } from 'node:crypto'
import { hasStatus, KubeClient, pathOf } from '@toolplane/kube'
import { gatewayNamespace, splitKey } from '@toolplane/model'
import { gatewayBrokerSecret } from '@toolplane/service-kit'
import { mapValues, pickBy } from 'es-toolkit'

const secretType = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' }

const keys = [
  'POSTGRES_PASSWORD',
  'POSTGRES_TOOLPLANE_PASSWORD',
  'POSTGRES_OPENFGA_PASSWORD',
  'NATS_CONTROL_PASSWORD',
  'NATS_BRIDGE_PASSWORD',
  'NATS_GATEWAY_PASSWORD',
  'NATS_PROBER_PASSWORD',
  'NATS_TOOLSETS_PASSWORD',
  'OPENFGA_TOKEN',
  'TOOLPLANE_SERVICE_SECRET',
  'SESSION_KEY',
  'TOOLPLANE_BROKER_KEYS',
  'TOOLPLANE_BROKER_ROOT_SECRET',
] as const

type Secrets = Record<string, string>

/** Hex, which needs no quoting anywhere, and is what agentgateway takes as SESSION_KEY. Those that are held stay. */
export function newSecrets(held: Secrets = {}) {
  const made = Object.fromEntries(keys.map((key) => [key, held[key] || randomBytes(32).toString('hex')]))
  const secrets = made as Record<(typeof keys)[number], string>
  const derived = gatewayBrokerSecret(secrets.TOOLPLANE_BROKER_ROOT_SECRET, gatewayNamespace)
  return { ...secrets, TOOLPLANE_BROKER_SECRET: derived }
}

/** Adds the keys that a Secret lacks, and changes none: the database was made with them. Gives the Secrets that it made. */
export async function storeSecrets(name: string, gatewaySecrets: string[]): Promise<string[]> {
  const client = new KubeClient(process.env.TOOLPLANE_KUBECONFIG, 'toolplane-make-secrets')
  const made: string[] = []

  async function fill<Wanted extends Secrets>(
    { namespace, name }: { namespace?: string; name: string },
    wantedWith: (held: Secrets) => Wanted,
  ): Promise<Wanted> {
    const body = { apiVersion: 'v1', kind: 'Secret', metadata: { name }, stringData: wantedWith({}) }
    try {
      await client.request('POST', pathOf(secretType, { namespace }), { body })
      made.push(`${namespace}/${name}`)
    } catch (error) {
      if (!hasStatus(error, 409)) throw error
    }
    const path = pathOf(secretType, { namespace, name })
    const secret = await client.request<{ data?: Secrets }>('GET', path)
    const held = mapValues(secret.data ?? {}, (value) => Buffer.from(value, 'base64').toString())
    const wanted = wantedWith(held)
    const stringData = pickBy(wanted, (_, key) => !held[key as string])
    if (Object.keys(stringData).length > 0)
      await client.request('PUT', path, { body: { ...secret, stringData } })
    return wanted
  }

  try {
    const own = await fill({ namespace: client.namespace, name }, newSecrets)
    for (const place of gatewaySecrets.map(splitKey)) {
      await fill(place, () => ({
        SESSION_KEY: own.SESSION_KEY,
        NATS_USER: 'gateway',
        NATS_PASSWORD: own.NATS_GATEWAY_PASSWORD,
        TOOLPLANE_BROKER_SECRET: gatewayBrokerSecret(own.TOOLPLANE_BROKER_ROOT_SECRET, place.namespace),
      }))
    }
    return made
  } finally {
    client.close()
  }
}
