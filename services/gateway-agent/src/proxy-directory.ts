import { createHmac, randomBytes } from 'node:crypto'
import { mkdir, readdir, readFile, rm } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { TablePointer } from '@toolplane/events'
import type { KeySet } from '@toolplane/identity/key-keeper'
import { type RouteTable, routeTable, shortHash, tableDigest } from '@toolplane/model'
import {
  credentialFilesOf,
  jwtAuthOf,
  markerOf,
  type ProxySite,
  providersOf,
  proxyConfig,
  relayAddressOf,
} from '@toolplane/proxy-config'
import { setting } from '@toolplane/service-kit'
import writeFileAtomic from 'write-file-atomic'
import { z } from 'zod'

export interface ConfigFile {
  text: string
  /** Unknown in a file that something else rendered. */
  marker?: string
  /** Each is a JWKS that says whose it is. The proxy ignores the extra member. */
  keys?: KeySet[]
  /** The text of each token and certificate that it names, by path. */
  credentials?: ReadonlyMap<string, string>
  /** Known only of a file that an earlier run left. */
  relayPort?: number
}

export interface CurrentTable {
  pointer: TablePointer
  table: RouteTable
}

const secretMode = 0o600

const keySet = z.object({ issuer: z.string(), keys: z.array(z.looseObject({ kid: z.unknown() })) })
// As on NATS, what is stored calls a route table a plan.
const savedTable = z.object({ revision: z.int(), revisionId: z.string().optional(), plan: routeTable })
const anyConfig = z.object({ binds: z.array(z.unknown()) })

function parse<Value>(schema: z.ZodType<Value>, text = ''): Value | undefined {
  try {
    return schema.parse(JSON.parse(text))
  } catch {
    return undefined
  }
}

/** The files that the proxy loads, and the route table behind them. Each is replaced by rename. */
export class ProxyDirectory {
  #salt = ''

  constructor(private readonly path: string) {}

  /**
   * Keys are named by their content. The proxy caches a JWKS file and reloads it apart from the config, so under
   * one name it could miss a rotation unseen, or check one issuer's tokens with another's keys.
   */
  jwksFile = (keys?: KeySet): string =>
    resolve(this.path, `jwks-${shortHash(JSON.stringify(keys ?? null))}.json`)

  keyFiles = ([main, ...further]: KeySet[]): Pick<ProxySite, 'jwksFile' | 'furtherJwksFiles'> => ({
    jwksFile: this.jwksFile(main),
    ...(further.length > 0 && {
      furtherJwksFiles: Object.fromEntries(further.map((set) => [set.issuer, this.jwksFile(set)])),
    }),
  })

  /** Named by content too, but salted: the name shows in the proxy's log, where it must not help to guess a token. */
  credentialFile = (text: string): string => resolve(this.path, `credential-${this.#salted(text)}`)

  /** The same after a restart. */
  relayToken = (): string => this.#salted('\0stream relay')

  /** Gives what an earlier run left. Where that is nothing loadable, it writes `closed`. */
  async open(closed: ConfigFile): Promise<{ config: ConfigFile; saved?: CurrentTable }> {
    await mkdir(this.path, { recursive: true })
    this.#salt = (await this.#read('salt')) || randomBytes(32).toString('hex')
    await this.#write('salt', this.#salt, secretMode)
    const config = await this.#readConfig()
    if (!config) {
      await this.writeConfig(closed)
      return { config: closed }
    }
    const { plan: table, revision = 0, revisionId } = parse(savedTable, await this.#read('plan.json')) ?? {}
    const digest = table && tableDigest(table)
    if (!table || !digest || !config.marker?.startsWith(digest)) return { config }
    return { config, saved: { table, pointer: { gateway: table.gateway, digest, revision, revisionId } } }
  }

  async writeConfig({ text, keys = [], credentials }: ConfigFile): Promise<void> {
    for (const set of keys) {
      const file = this.jwksFile(set)
      if (!(await this.#read(file))) await this.#write(file, JSON.stringify(set))
    }
    for (const [file, value] of credentials ?? []) {
      if (!(await this.#read(file))) await this.#write(file, value, secretMode)
    }
    await this.#write('config.json', text)
  }

  /** Lets a restarted agent refresh keys and report what it serves before NATS is back. */
  writeTable = ({ pointer, table }: CurrentTable): Promise<void> =>
    this.#write(
      'plan.json',
      JSON.stringify({ revision: pointer.revision, revisionId: pointer.revisionId, plan: table }),
    )

  async removeFilesUnusedBy({ keys = [], credentials }: ConfigFile): Promise<void> {
    const jwksFiles = keys.map(this.jwksFile)
    const names = (await readdir(this.path)).filter((name) => /^(jwks|credential)-[0-9a-f]{32}/.test(name))
    for (const file of names.map((name) => resolve(this.path, name))) {
      if (!jwksFiles.includes(file) && !credentials?.has(file)) await rm(file, { force: true })
    }
  }

  #salted(text: string): string {
    return createHmac('sha256', this.#salt).update(text).digest('hex').slice(0, 32)
  }

  async #readConfig(): Promise<ConfigFile | undefined> {
    const text = await this.#read('config.json')
    if (!text || !parse(anyConfig, text)) return undefined
    const ours = parse(proxyConfig, text)
    if (!ours) return { text }
    const sets = await Promise.all(providersOf(jwtAuthOf(ours)).map(({ jwks }) => this.#read(jwks.file)))
    if (!sets.every(Boolean)) return undefined
    const keys = sets.flatMap((set) => parse(keySet, set) ?? [])
    const credentials = new Map<string, string>()
    for (const file of credentialFilesOf(ours)) {
      const value = await this.#read(file)
      if (!value) return undefined
      credentials.set(file, value)
    }
    const relayPort = setting.address.safeParse(relayAddressOf(ours)).data?.port
    return { text, marker: markerOf(ours), keys, credentials, relayPort }
  }

  #read(name: string): Promise<string | undefined> {
    return readFile(resolve(this.path, name), 'utf8').catch((error) =>
      error.code === 'ENOENT' ? undefined : Promise.reject(error),
    )
  }

  // No fsync: a file that a power cut empties is replaced at the next start.
  #write(name: string, text: string, mode?: number): Promise<void> {
    return writeFileAtomic(resolve(this.path, name), text, { fsync: false, mode })
  }
}
