import { setTimeout as sleep } from 'node:timers/promises'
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
  ) {}

  keepOpen(member: Member): Promise<unknown> | undefined {
    if (this.#ending || Date.now() < this.#openAt) return undefined
    const ending = new AbortController()
    this.#ending = ending
    const opening = member.listen(this.link, ending.signal)
    const callOff = atExpiry(member.caller.expiresAt, () => ending.abort())
    void opening
      .then((messages) => this.follow(member, this.link, messages))
      .catch((error) => {
        // 405 says that the server has no such stream. Another replica's stream gives 409.
        const never = error instanceof Failure && error.status === 405
        this.#openAt = Math.max(this.#openAt, never ? Number.POSITIVE_INFINITY : Date.now() + retryMs)
      })
      .finally(() => {
        callOff()
        this.#ending = undefined
      })
    return Promise.race([opening.catch(() => {}), sleep(openingMs)])
  }

  stop(): void {
    this.#openAt = Number.POSITIVE_INFINITY
    this.#ending?.abort()
  }
}
