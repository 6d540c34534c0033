import { randomBytes } from 'node:crypto'
import {
  CLIENT_CAPABILITIES_META_KEY,
  CLIENT_INFO_META_KEY,
  type ClientCapabilities,
  type Implementation,
  type InitializeRequestParams,
  LOG_LEVEL_META_KEY,
  type LoggingLevel,
} from '@modelcontextprotocol/server'
import { lastLegacyVersion, legacyVersions, modernVersion, sealSession } from '@toolplane/gateway-protocol'
import { limits, shortHash } from '@toolplane/model'
import { mapValues, pick } from 'es-toolkit'
import type { Visitor } from '../identity/visitor.ts'
import { json } from './json-text.ts'
import { ownInfo } from './messages.ts'

/** One MCP client of one caller on one Toolset. */
export interface Client {
  /** All that is kept for a client is under this. It covers the owner, so no caller can name another's. */
  key: string
  modern: boolean
  version: string
  info: Implementation
  capabilities: ClientCapabilities
  logLevel?: LoggingLevel
  /** When its session began. */
  since?: number
  /** Nothing tells it from other clients, so nothing is kept for it past one request. */
  fleeting?: boolean
}

/** Whose a client is, and on which Toolset. */
export type Holder = [owner: string, toolset: string]

export const inputCapabilities = ['elicitation', 'sampling', 'roots'] as const

const nonce = () => randomBytes(12).toString('base64url')

const briefly = ({ name, version }: Implementation): Implementation => ({
  name: name.slice(0, 64).toWellFormed(),
  version: version.slice(0, 32).toWellFormed(),
})

/** What members may act on, as far as it fits in a header. */
function keptCapabilities(all: ClientCapabilities): ClientCapabilities {
  const input = pick(all, [...inputCapabilities])
  const choices = [{ ...input, extensions: all.extensions }, input]
  return (
    choices.find((kept) => Buffer.byteLength(json(kept)) <= limits.sessionCapabilityBytes) ??
    mapValues(input, () => ({}))
  )
}

type Stated = [nonce: string, since: number, version: string, Implementation, ClientCapabilities]

/**
 * The id says all there is to know about a session, so any replica can serve it and none stores it. Its seal needs no
 * secret: whoever makes up an id can only seal it to themselves, and gains what `initialize` would have given them.
 */
export function openSession(holder: Holder, hello: InitializeRequestParams): { id: string; version: string } {
  const version = legacyVersions.includes(hello.protocolVersion) ? hello.protocolVersion : lastLegacyVersion
  const stated: Stated = [
    nonce(),
    Date.now(),
    version,
    briefly(hello.clientInfo),
    keptCapabilities(hello.capabilities),
  ]
  return { id: sealSession(json(holder), Buffer.from(json(stated)).toString('base64url')), version }
}

/** Gives nothing for an id that is not this holder's. */
export function clientInSession(holder: Holder, id: string): Client | undefined {
  const [body = '', key] = id.split('.')
  if (!key || sealSession(json(holder), body) !== id) return undefined
  try {
    const [, since, version, info, capabilities]: Stated = JSON.parse(
      Buffer.from(body, 'base64url').toString(),
    )
    if (!legacyVersions.includes(version)) return undefined
    return { key, modern: false, version, info: briefly(info), capabilities: { ...capabilities }, since }
  } catch {
    return undefined
  }
}

interface Envelope {
  [CLIENT_INFO_META_KEY]?: Implementation
  [CLIENT_CAPABILITIES_META_KEY]?: ClientCapabilities
  [LOG_LEVEL_META_KEY]?: LoggingLevel
}

/** A client without sessions is known by its caller, agent and name. Anonymous callers are all one, and share nothing. */
export function modernClient(holder: Holder, { caller, agent }: Visitor, envelope: Envelope): Client {
  const anonymous = caller.type === 'anonymous'
  const info = envelope[CLIENT_INFO_META_KEY] ?? ownInfo
  return {
    key: shortHash(json([...holder, agent, anonymous ? nonce() : info.name])),
    modern: true,
    version: modernVersion,
    info,
    capabilities: envelope[CLIENT_CAPABILITIES_META_KEY] ?? {},
    logLevel: envelope[LOG_LEVEL_META_KEY],
    fleeting: anonymous,
  }
}
