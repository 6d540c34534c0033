import { randomBytes } from 'node:crypto'
import { hasStatus, KubeClient, pathOf } from '@toolplane/kube'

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
]

/** Hex, which needs no quoting anywhere, and is what agentgateway takes as SESSION_KEY. */
export const newSecrets = (): Record<string, string> =>
  Object.fromEntries(keys.map((key) => [key, randomBytes(32).toString('hex')]))

/** Adds the keys that a Secret lacks, and changes none: the database was made with them. Gives the Secrets that it made. */
export async function storeSecrets(name: string, gatewaySecrets: string[]): Promise<string[]> {
  const client = new KubeClient(process.env.TOOLPLANE_KUBECONFIG, 'toolplane-make-secrets')
  const made: string[] = []

  async function create(namespace: string | undefined, name: string | undefined, content: object) {
    const body = { apiVersion: 'v1', kind: 'Secret', metadata: { name }, ...content }
    try {
      await client.request('POST', pathOf(secretType, { namespace }), { body })
      made.push(`${namespace}/${name}`)
    } catch (error) {
      if (!hasStatus(error, 409)) throw error
    }
  }

  try {
    const { namespace } = client
    await create(namespace, name, { stringData: newSecrets() })
    const path = pathOf(secretType, { namespace, name })
    const secret = await client.request<{ data?: Record<string, string> }>('GET', path)
    const { data = {} } = secret
    const lacking = Object.entries(newSecrets()).filter(([key]) => !data[key])
    if (lacking.length > 0)
      await client.request('PUT', path, { body: { ...secret, stringData: Object.fromEntries(lacking) } })
    for (const key of gatewaySecrets) {
      const [gatewayNamespace, gatewayName] = key.split('/')
      await create(gatewayNamespace, gatewayName, {
        data: { SESSION_KEY: data.SESSION_KEY, NATS_PASSWORD: data.NATS_GATEWAY_PASSWORD },
        stringData: { NATS_USER: 'gateway' },
      })
    }
    return made
  } finally {
    client.close()
  }
}
