import type { ProxyTarget } from '@toolplane/proxy-config'
import { Agent } from 'undici'

/** A pool of connections for each TLS setting, so that no route uses a connection made with another's certificate. */
export class Dispatchers {
  readonly #agents = new Map<string, Agent>()

  /** `files` holds the text of each file that the target names. The agent names them by their content. */
  for({ policies }: ProxyTarget, files: ReadonlyMap<string, string>): Agent {
    const { root = '', cert = '', key = '' } = policies?.backendTLS ?? {}
    const id = JSON.stringify([root, cert, key])
    const agent =
      this.#agents.get(id) ??
      // A tool may take as long as its caller will wait, and a stream may be silent.
      new Agent({
        headersTimeout: 0,
        bodyTimeout: 0,
        connect: { ca: files.get(root), cert: files.get(cert), key: files.get(key) },
      })
    this.#agents.set(id, agent)
    return agent
  }

  async destroy(): Promise<void> {
    await Promise.all([...this.#agents.values()].map((agent) => agent.destroy()))
  }
}
