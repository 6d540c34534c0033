import { readFile } from 'node:fs/promises'
import { join } from 'node:path'
import type { TrustedIssuer } from '@toolplane/model'
import { discoverJwksUrl, formatAddress, setting } from '@toolplane/service-kit'
import { z } from 'zod'

/** How a service reaches the keys of an issuer that is `inCluster`. */
export const clusterKeySettings = {
  KUBERNETES_SERVICE_HOST: z
    .string()
    .optional()
    .describe('The API server that has the keys of an `inCluster` issuer. Kubernetes sets it.'),
  KUBERNETES_SERVICE_PORT: setting.count.prefault('443').describe('Its port. Kubernetes sets it.'),
  TOOLPLANE_SERVICE_ACCOUNT_DIR: z
    .string()
    .default('/var/run/secrets/kubernetes.io/serviceaccount')
    .describe('Holds the `token` and `ca.crt` with which those keys are fetched.'),
}

/** For a service that keeps a gateway's keys. */
export const keySettings = {
  TOOLPLANE_JWKS_REFRESH_SECONDS: setting.seconds
    .max(86_400)
    .prefault('30')
    .describe("How often each issuer's keys are fetched."),
  ...clusterKeySettings,
}

export type ClusterKeySettings = z.output<z.ZodObject<typeof clusterKeySettings>>
export type KeySettings = z.output<z.ZodObject<typeof keySettings>>

export type KeyLocation = Pick<TrustedIssuer, 'issuer' | 'jwksUrl' | 'ca' | 'inCluster'>

async function fetchTrusting(ca: string, ...[url, init]: Parameters<typeof fetch>): Promise<Response> {
  const undici = await import('undici')
  // With no keep-alive, nothing is left to close.
  const dispatcher = new undici.Agent({ connect: { ca }, pipelining: 0 })
  return undici.fetch(String(url), { ...(init as object), dispatcher }) as Promise<never>
}

/** Both files are read each time, since the kubelet replaces them. */
const fetchAsPod =
  (directory: string): typeof fetch =>
  async (url, init) => {
    const read = (name: string) =>
      readFile(join(directory, name), 'utf8').catch(() => {
        throw new Error(`there is no service account's ${name} in ${directory}`)
      })
    const [ca, token] = [await read('ca.crt'), await read('token')]
    const headers = { authorization: `Bearer ${token.trim()}` }
    return fetchTrusting(ca, url, { ...init, headers, redirect: 'manual' })
  }

/** Where an issuer's keys are, and how to ask for them. No policy can name the place that gets the pod's own token. */
export async function keySourceOf(
  { issuer, jwksUrl, ca, inCluster }: KeyLocation,
  settings: ClusterKeySettings,
): Promise<{ url: string; get: typeof fetch }> {
  if (inCluster) {
    const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = settings
    if (!host) throw new Error('it is inCluster, but KUBERNETES_SERVICE_HOST is not set')
    const url = `https://${formatAddress({ host, port })}/openid/v1/jwks`
    return { url, get: fetchAsPod(settings.TOOLPLANE_SERVICE_ACCOUNT_DIR) }
  }
  const get: typeof fetch = ca ? (url, init) => fetchTrusting(ca, url, init) : fetch
  return { url: jwksUrl ?? (await discoverJwksUrl(issuer, get)), get }
}
