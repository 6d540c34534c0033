import { setTimeout as sleep } from 'node:timers/promises'
import type { Holding } from '../quota.ts'
import { Failure } from './failure.ts'
import type { Link, Member, Messages } from './member.ts'

/** Takes what a route sends outside any call. */
export type Follow = (member: Member, link: Link, messages: Messages) => Promise<void>

/** Some servers send a stream's headers only with its first event. */
const openingMs = 250
const retryMs = 10_000

/** Runs `act` when a token expires, if it ever does. Gives the way to call that off. */
export function atExpiry(expiresAt: number, act: () => void): () => void {
  const timer = setTimeout(act, Math.min(expiresAt - Date.now(), 2 ** 31 - 1))
  return () => clearTimeout(timer)
}

/** A session's own stream. It is open before the first call, since some servers then ping on it and want a reply. */
export class MemberStream {
  #ending?: AbortController
  #openAt = 0

  constructor(
    private readonly link: Link,
    private readonly follow: Follow,
    private readonly place: Holding,
  ) {}

  /** Only the first time is there anything to wait for. */
  keepOpen(member: Member): Promise<unknown> | undefined {
    const first = this.#openAt === 0
    if (this.#ending || Date.now() < this.#openAt || !this.place.set(1)) return undefined
    this.#openAt = Date.now() + retryMs
    this.#ending = new AbortController()
    const opening = member.listen(this.link, this.#ending.signal)
    void this.#run(member, opening)
    return first ? Promise.race([opening.catch(() => {}), sleep(openingMs)]) : undefined
  }

  stop(): void {
    this.#openAt = Number.POSITIVE_INFINITY
    this.#ending?.abort()
  }

  /** A stream that has lasted is opened again when it ends. After a failure that is left to the next call. */
  async #run(member: Member, opening: Promise<Messages>): Promise<void> {
    const { expiresAt } = member.caller
    const callOff = atExpiry(expiresAt, () => this.#ending?.abort())
    const failure = await opening
      .then((messages) => this.follow(member, this.link, messages))
      .catch((error) => error)
    callOff()
    this.place.set(0)
    this.#ending = undefined
    // The server has no such stream. While another replica holds it, the status is 409.
    if (failure instanceof Failure && failure.status === 405) this.stop()
    else if (!failure && Date.now() < expiresAt) this.keepOpen(member)
  }
}
