import { mkdir, readFile } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { PlanPointer } from '@toolplane/events'
import { type GatewayPlan, gatewayPlan, planDigest } from '@toolplane/model'
import { markerOf, proxyConfig } from '@toolplane/proxy-config'
import writeFileAtomic from 'write-file-atomic'
import { z } from 'zod'

/** A JWKS that says whose it is. The proxy ignores the extra member. */
const keySet = z.object({ issuer: z.string().optional(), keys: z.array(z.looseObject({})) })

export interface KeySet {
  issuer?: string
  keys: object[]
}

export interface ConfigFile {
  text: string
  /** Unknown in a file that something else rendered. */
  marker?: string
  issuer?: string
}

export interface CurrentPlan {
  pointer: PlanPointer
  plan: GatewayPlan
}

const savedPlan = z.object({ revision: z.int(), plan: gatewayPlan })

const anyConfig = z.object({ binds: z.array(z.unknown()) })

function parse<Value>(schema: z.ZodType<Value>, text = ''): Value | undefined {
  try {
    return schema.parse(JSON.parse(text))
  } catch {
    return undefined
  }
}

/** The files that the proxy loads, and the plan behind them. Each is replaced by rename. */
export class ProxyDirectory {
  readonly jwksFile: string

  constructor(private readonly path: string) {
    this.jwksFile = resolve(path, 'jwks.json')
  }

  /** Gives what an earlier run left. Where that is nothing loadable, it writes `closed`. */
  async open(closed: ConfigFile): Promise<{ config: ConfigFile; keys?: KeySet; saved?: CurrentPlan }> {
    await mkdir(this.path, { recursive: true })
    const keys = parse(keySet, await this.#read('jwks.json'))
    if (!keys) await this.writeKeys({ keys: [] })
    const text = await this.#read('config.json')
    if (!text || !parse(anyConfig, text)) {
      await this.writeConfig(closed)
      return { config: closed, keys }
    }
    const ours = parse(proxyConfig, text)
    // A file that we cannot read may check tokens too, and the empty name equals no issuer's.
    if (!ours) return { config: { text, issuer: '' }, keys }
    const config = {
      text,
      marker: markerOf(ours),
      issuer: ours.binds[0].listeners[0].policies?.jwtAuth.issuer,
    }
    const { plan, revision = 0 } = parse(savedPlan, await this.#read('plan.json')) ?? {}
    if (!plan || !config.marker.startsWith(planDigest(plan))) return { config, keys }
    return {
      config,
      keys,
      saved: { plan, pointer: { gateway: plan.gateway, digest: planDigest(plan), revision } },
    }
  }

  writeConfig = ({ text }: ConfigFile): Promise<void> => this.#write('config.json', text)

  writeKeys = (keys: KeySet): Promise<void> => this.#write('jwks.json', JSON.stringify(keys))

  /** Lets a restarted agent refresh keys and report what it serves before NATS is back. */
  writePlan = ({ pointer, plan }: CurrentPlan): Promise<void> =>
    this.#write('plan.json', JSON.stringify({ revision: pointer.revision, plan }))

  #read(name: string): Promise<string | undefined> {
    return readFile(resolve(this.path, name), 'utf8').catch((error) =>
      error.code === 'ENOENT' ? undefined : Promise.reject(error),
    )
  }

  // No fsync: a file that a power cut tears is replaced at the next start.
  #write(name: string, text: string): Promise<void> {
    return writeFileAtomic(resolve(this.path, name), text, { fsync: false })
  }
}
