import { lastLegacyVersion, legacyVersions, modernVersion } from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import { LRUCache } from 'lru-cache'
import { inputCapabilities } from '../protocol/client.ts'
import { type Fields, fieldsOf, itemsOf, json, stringOf } from '../protocol/json-text.ts'
import { Failure, failureOf, MemberError } from './failure.ts'
import { type Link, type Member, modernLink } from './member.ts'

export interface Opened {
  link: Link
  /** The server's, where it has just said. */
  capabilities?: Fields
}

async function initialize(member: Member): Promise<Required<Opened>> {
  const { modern, version, info, capabilities } = member.client
  const { session, result } = await member
    .ask({}, 'initialize', {
      // The server then keeps to what this client can read.
      protocolVersion: json(modern ? lastLegacyVersion : version),
      capabilities: json(capabilities),
      clientInfo: json(info),
    })
    .catch((error) => {
      throw error instanceof MemberError ? failureOf(member.serverId, 200, `{"error":${error.text}}`) : error
    })
  const agreed = legacyVersions.find((known) => known === stringOf(result.protocolVersion))
  return {
    link: { session, version: agreed ?? lastLegacyVersion },
    capabilities: fieldsOf(result.capabilities),
  }
}

/** Gives nothing if the server did not say. */
export const speaksModern = (member: Member): Promise<boolean | undefined> =>
  member.ask(modernLink, 'server/discover', {}, AbortSignal.timeout(limits.discoverSeconds * 1000)).then(
    ({ result }) => itemsOf(result.supportedVersions).includes(json(modernVersion)),
    (error) => (error instanceof Failure && !error.isRejection ? undefined : false),
  )

/**
 * Finds the revision to speak with each route. It begins with `initialize`, since some older servers never recover from
 * `server/discover`. That is asked only of a server that turns `initialize` down, or speaks the last revision before it.
 */
export class Negotiator {
  readonly #eras = new LRUCache<string, 'legacy' | 'modern' | 'both'>({ max: 10_000, ttl: 5 * 60_000 })

  /** `forCalls`: the proxy lets a server ask for input, or start a task, only in the modern revision. */
  async open(member: Member, forCalls: boolean): Promise<Opened> {
    const { serverId, client } = member
    const prefersModern =
      forCalls && (client.modern || inputCapabilities.some((name) => client.capabilities[name]))
    const era = this.#eras.get(serverId)
    if (era === 'modern' || (era === 'both' && prefersModern)) return { link: modernLink }

    let opened: Opened
    try {
      opened = await initialize(member)
    } catch (error) {
      if (!(error instanceof Failure && error.isRejection && (await speaksModern(member)))) throw error
      this.#eras.set(serverId, 'modern')
      return { link: modernLink }
    }
    await member.tell(opened.link, { method: 'notifications/initialized' })
    if (era || !prefersModern || opened.link.version !== lastLegacyVersion) return opened
    const both = await speaksModern(member)
    this.#eras.set(serverId, both ? 'both' : 'legacy')
    if (!both) return opened
    void member.close(opened.link)
    return { link: modernLink }
  }

  forget(serverId: string): void {
    this.#eras.delete(serverId)
  }
}
