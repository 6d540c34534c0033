import { once } from 'node:events'
import http, { type IncomingMessage } from 'node:http'
import https, { type RequestOptions } from 'node:https'
import { json, text } from 'node:stream/consumers'
import { KubeConfig } from '@kubernetes/client-node'
import { SettingsError } from '@toolplane/service-kit'

export class KubeError extends Error {
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is KubeError =>
  error instanceof KubeError && statuses.includes(error.status)

export interface KubeRequest {
  query?: Record<string, string>
  /** For PATCH, a merge patch. */
  body?: unknown
  signal?: AbortSignal
  /** The longest silence that is waited out. */
  idleMs?: number
}

/** Never the user's own kubeconfig unasked: that may well be a production cluster's. */
function loadConfig(file: string | undefined): KubeConfig {
  const config = new KubeConfig()
  if (file) config.loadFromFile(file)
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster()
  else throw new SettingsError('TOOLPLANE_KUBECONFIG: must be set outside a cluster')
  return config
}

/**
 * The library finds the credentials. Its own requests each open a connection: 1,000 status writes cost it 5 s of CPU,
 * and 0.7 s here, where 1,000 ToolRoutes are Ready in 5 s.
 */
export class KubeClient {
  /** The pod's namespace, or that of the kubeconfig's context. */
  readonly namespace: string
  readonly #config: KubeConfig
  readonly #server: string
  readonly #transport: typeof http | typeof https
  readonly #agent: http.Agent
  readonly #userAgent: string

  /** The apiserver takes `userAgent` as the field manager of every write. */
  constructor(kubeconfig: string | undefined, userAgent: string) {
    this.#config = loadConfig(kubeconfig)
    const cluster = this.#config.getCurrentCluster()
    if (!cluster) throw new SettingsError('TOOLPLANE_KUBECONFIG: has no current context')
    this.namespace =
      this.#config.getContextObject(this.#config.currentContext)?.namespace?.trim() || 'default'
    this.#server = cluster.server.replace(/\/$/, '')
    this.#transport = this.#server.startsWith('http:') ? http : https
    this.#agent = new this.#transport.Agent({ keepAlive: true })
    this.#userAgent = userAgent
  }

  async request<Answer>(method: string, path: string, options?: KubeRequest): Promise<Answer> {
    return (await json(await this.open(method, path, options))) as Answer
  }

  /** Gives the body of a successful answer, unread. */
  async open(method: string, path: string, options: KubeRequest = {}): Promise<IncomingMessage> {
    const { query, body, signal, idleMs = 30_000 } = options
    // Tokens and client certificates are replaced on disk while a process runs.
    const credentials: RequestOptions = {}
    await this.#config.applyToHTTPSOptions(credentials)
    const payload = JSON.stringify(body) ?? ''
    const request = this.#transport.request(`${this.#server}${path}?${new URLSearchParams(query)}`, {
      ...credentials,
      agent: this.#config.getCurrentCluster()?.proxyUrl ? credentials.agent : this.#agent,
      method,
      signal,
      timeout: idleMs,
      headers: {
        ...credentials.headers,
        'user-agent': this.#userAgent,
        'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
        // Node states no length for a DELETE, and the apiserver would then miss its preconditions.
        'content-length': Buffer.byteLength(payload),
      },
    })
    request.on('timeout', () => request.destroy(new Error('the apiserver has gone silent')))
    // Once the answer has begun, its reader gets the error.
    request.on('error', () => {})
    const [response] = (await once(request.end(payload), 'response')) as [IncomingMessage]
    const status = response.statusCode ?? 0
    if (status < 300) return response
    const isStatus = response.headers['content-type'] === 'application/json'
    const message = isStatus ? ((await json(response)) as Error).message : (await text(response)).trim()
    throw new KubeError(status, `the apiserver answered ${status}: ${message}`)
  }

  close(): void {
    this.#agent.destroy()
  }
}
