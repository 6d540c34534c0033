import {
  brokerNeed,
  clientSecretNeed,
  type RequiredFile,
  type RouteTable,
  requiredFilesOf,
} from '@toolplane/model'
import { readToken, Unusable } from '@toolplane/service-kit/credential-files'
import { readCredential } from './read-credential.ts'

const rereadMs = 1000

/** What a route table's routes need, as far as it can be had. */
export interface Supplies {
  /** By need: where the proxy finds it. */
  paths: Record<string, string>
  /** By path. */
  texts: Map<string, string>
  /** The paths of the client certificates. */
  certificates: string[]
  /** By need: why it has no path. */
  unusable: Record<string, string>
}

/** Reads credentials over and over, since a mounted Secret changes with no event that can be relied on. */
export class CredentialKeeper {
  #read = new WeakMap<RouteTable, { at: number; supplies: Supplies }>()
  readonly #refused = new Set<string>()
  /** Certificates of which the proxy refused at least one. They are let in one at a time. */
  readonly #suspects = new Set<string>()

  constructor(
    private readonly directory: string,
    private readonly pathFor: (text: string) => string,
    private readonly hasBroker = false,
  ) {}

  async suppliesFor(table: RouteTable): Promise<Supplies> {
    const known = this.#read.get(table)
    if (known && performance.now() - known.at < rereadMs) return known.supplies
    const supplies: Supplies = { paths: {}, texts: new Map(), certificates: [], unusable: {} }
    const requiredFiles = new Map(
      table.routes.flatMap(requiredFilesOf).map((required) => [required.id, required]),
    )
    const noting = (need: string) => (error: unknown) => {
      if (!(error instanceof Unusable)) throw error
      supplies.unusable[need] = error.message
    }
    for (const required of requiredFiles.values())
      await this.#supply(required, supplies).catch(noting(required.id))
    // These two stay with the agent. A gateway's routes all have the same client.
    const client = table.routes.find(({ exchange }) => exchange)?.exchange?.client
    if (client) await readToken(this.directory, client.secretFile).catch(noting(clientSecretNeed))
    if (!this.hasBroker && table.routes.some(({ oauth }) => oauth))
      supplies.unusable[brokerNeed] =
        "the gateway's agent needs TOOLPLANE_BROKER_ADDRESS and TOOLPLANE_BROKER_SECRET"
    this.#read.set(table, { at: performance.now(), supplies })
    return supplies
  }

  /** Takes the proxy's verdict on a config in which these client certificates were new. */
  judged(certificates: string[], accepted: boolean): void {
    for (const path of certificates) {
      if (accepted) this.#suspects.delete(path)
      else (certificates.length > 1 ? this.#suspects : this.#refused).add(path)
    }
    if (certificates.length > 0) this.#read = new WeakMap()
  }

  async #supply(required: RequiredFile, { paths, texts, certificates }: Supplies): Promise<void> {
    const text = await readCredential(this.directory, required)
    const path = this.pathFor(text)
    if (this.#refused.has(path)) throw new Unusable('the proxy refused it; its log says why')
    if (this.#suspects.has(path) && certificates.some((other) => other !== path && this.#suspects.has(other)))
      throw new Unusable('the proxy has not accepted it yet')
    if (required.type === 'clientCertificate' && !texts.has(path)) certificates.push(path)
    paths[required.id] = path
    texts.set(path, text)
  }
}
