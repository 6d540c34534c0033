import { setTimeout as sleep } from 'node:timers/promises'
import { modernVersion } from '@toolplane/gateway-protocol'
import { limits, MultiMap } from '@toolplane/model'
import { minBy } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import { Quota } from '../quota.ts'
import { Failure } from './failure.ts'
import type { Link, Member } from './member.ts'
import { type Follow, MemberStream } from './member-stream.ts'
import { type Negotiator, speaksModern } from './negotiate.ts'
import type { SessionStore } from './session-store.ts'

interface Held {
  link: Link
  stream?: MemberStream
  /** When to write it to NATS again. */
  storeAt: number
  released?: boolean
}

interface OfClient {
  owner: string
  members: Map<string, Promise<Held>>
}

/** The proxy's own. */
const idleMs = 30 * 60_000
const storeEveryMs = 3600_000
const storeRetryMs = 1000

const release = (holding: Promise<Held>) =>
  holding.then(
    (held) => {
      held.released = true
      held.stream?.stop()
      return held.link
    },
    () => undefined,
  )

/**
 * A server may answer 400 or 404 for a call's own reasons. A session that is gone turns down a ping too. Throws the
 * bridge's refusal of that ping, which says nothing of the session.
 */
async function stateOf(member: Member, link: Link): Promise<'open' | 'gone' | 'failing'> {
  if (link.version === modernVersion) {
    const speaks = await speaksModern(member)
    return speaks === undefined ? 'failing' : speaks ? 'open' : 'gone'
  }
  const error = await member.ask(link, 'ping').catch((thrown: unknown) => thrown)
  if (!(error instanceof Failure)) return 'open'
  if (error.isRejection) return 'gone'
  if (error.reason) throw error
  return error.status === 500 ? 'failing' : 'open'
}

/** Each client's one session with each route that it has called. What this replica forgets, it finds again in NATS. */
export class MemberSessions {
  readonly #streams = new Quota(limits.memberStreamsPerCaller, limits.memberStreams)
  readonly #byOwner = new MultiMap<string>()
  readonly #clients = new LRUCache<string, OfClient>({
    max: limits.toolsetSessions,
    ttl: idleMs,
    ttlAutopurge: true,
    updateAgeOnGet: true,
    dispose: ({ owner, members }, key) => {
      this.#byOwner.delete(owner, key)
      for (const held of members.values()) void release(held)
    },
  })

  constructor(
    private readonly store: SessionStore,
    private readonly negotiator: Negotiator,
    private readonly follow: Follow,
    private readonly onOpen: (cause: 'first' | 'expired') => void,
  ) {}

  /** Sends in the client's session. Only what was turned down because that session is gone is sent again. */
  async within<Sent>(member: Member, send: (link: Link) => Promise<Sent>): Promise<Sent> {
    const { members } = this.#of(member)
    const holding = this.#hold(member)
    const { link } = await this.#tend(member, await holding)
    try {
      return await send(link)
    } catch (error) {
      // The proxy answers 500 for ever in a session whose SSE upstream has restarted.
      const suspect = error instanceof Failure && (error.isRejection || error.status === 500)
      if (!suspect || error.isInvalid) throw error
      const state = await stateOf(member, link).catch((refusal) => {
        // After a 500 the request may have been carried out, and must not read as refused.
        throw error.isRejection ? refusal : error
      })
      if (state === 'open') throw error
      if (members.get(member.serverId) === holding) {
        members.delete(member.serverId)
        void release(holding)
        this.negotiator.forget(member.serverId)
      }
      const renewed = this.#hold(member, link)
      if (error.isRejection && state === 'gone') return send((await this.#tend(member, await renewed)).link)
      await renewed.catch(() => {})
      throw error
    }
  }

  /** Follows the client's sessions again, with the token that it has now. */
  async resume(clientKey: string, memberOf: (serverId: string) => Member | undefined): Promise<void> {
    for (const [serverId] of await this.#links(clientKey)) {
      const member = memberOf(serverId)
      if (!member) continue
      await this.#hold(member).then(
        (held) => this.#tend(member, held),
        () => {},
      )
    }
  }

  /** Closes every session of a client, whichever replica opened it. */
  async end(clientKey: string, memberOf: (serverId: string) => Member, stored = true): Promise<void> {
    const links = await this.#links(clientKey, stored)
    this.forget(clientKey)
    await Promise.all(links.map(([serverId, link]) => memberOf(serverId).close(link)))
  }

  forget(clientKey: string): void {
    this.#clients.delete(clientKey)
  }

  clear(): void {
    this.#clients.clear()
  }

  async #links(clientKey: string, stored = true): Promise<[serverId: string, Link][]> {
    const links = new Map<string | undefined, [string, Link]>()
    for (const [serverId, holding] of [...(this.#clients.peek(clientKey)?.members ?? [])]) {
      const held = await holding.catch(() => undefined)
      if (held?.link.session) links.set(held.link.session, [serverId, held.link])
    }
    for (const link of stored ? await this.store.list(clientKey) : [])
      links.set(link.session, [link.serverId, link])
    return [...links.values()]
  }

  #of({ client, caller: { owner } }: Member): OfClient {
    const known = this.#clients.get(client.key)
    if (known) return known
    const others = this.#byOwner.get(owner)
    if (others.size >= limits.toolsetSessionsPerCaller)
      this.forget(String(minBy([...others], (key) => this.#clients.getRemainingTTL(key))))
    const added = { owner, members: new Map() }
    this.#clients.set(client.key, added)
    this.#byOwner.add(owner, client.key)
    return added
  }

  #hold(member: Member, gone?: Link): Promise<Held> {
    const { members } = this.#of(member)
    const known = members.get(member.serverId)
    if (known) return known
    const holding = this.#open(member, gone)
    members.set(member.serverId, holding)
    holding.catch(() => members.delete(member.serverId))
    return holding
  }

  async #open(member: Member, gone?: Link): Promise<Held> {
    const held = (link: Link, storeInMs: number): Held => ({
      link,
      stream: link.session
        ? new MemberStream(link, this.follow, this.#streams.open(member.caller.owner))
        : undefined,
      storeAt: link.session && !member.client.fleeting ? Date.now() + storeInMs : Number.POSITIVE_INFINITY,
    })
    // What ended one session, such as a restart of the upstream, may have ended another replica's too.
    const isUsable = async (other: Link) =>
      !gone || (other.session !== gone.session && (await stateOf(member, other)) === 'open')
    const reading = member.client.fleeting ? undefined : await this.store.read(member)
    if (reading?.link && (await isUsable(reading.link))) return held(reading.link, storeEveryMs)

    const { link } = await this.negotiator.open(member, true)
    if (link.session) this.onOpen(gone ? 'expired' : 'first')
    const kept = reading && (await this.store.write(member, link, reading))
    if (kept === link) return held(link, storeEveryMs)
    if (!kept || !(await isUsable(kept).catch(() => false))) return held(link, 0)
    if (kept.session !== link.session) void member.close(link)
    return held(kept, storeEveryMs)
  }

  async #tend(member: Member, held: Held): Promise<Held> {
    if (Date.now() >= held.storeAt) void this.#storeAgain(member, held)
    await held.stream?.keepOpen(member)
    return held
  }

  /** NATS drops old entries, and may have been down or wiped. */
  async #storeAgain(member: Member, held: Held): Promise<void> {
    held.storeAt = Number.POSITIVE_INFINITY
    // The client's next call may reach another replica, so this does not wait for one.
    while (!held.released && !(await this.#isSettled(member, held.link)))
      await sleep(storeRetryMs, undefined, { ref: false })
    held.storeAt = Date.now() + storeEveryMs
  }

  /** Writes the session, unless another replica has stored its own. */
  async #isSettled(member: Member, link: Link): Promise<boolean> {
    const reading = await this.store.read(member)
    if (reading?.link && reading.link.session !== link.session) return true
    return Boolean(reading && (await this.store.write(member, link, reading)))
  }
}
