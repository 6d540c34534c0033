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
  'OPENFGA_TOKEN',
  'TOOLPLANE_SERVICE_SECRET',
  'SESSION_KEY',
]

/** Hex, which needs no quoting anywhere, and is what agentgateway takes as SESSION_KEY. */
export const newSecrets = (): Record<string, string> =>
  Object.fromEntries(keys.map((key) => [key, randomBytes(32).toString('hex')]))

/** Never changes a Secret that exists: the database was made with its passwords. Gives those that it made. */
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
    for (const key of gatewaySecrets) {
      const { data } = await client.request<{ data: Record<string, string> }>(
        'GET',
        pathOf(secretType, { namespace, name }),
      )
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
