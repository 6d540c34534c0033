import type { LoggingLevel } from '@modelcontextprotocol/server'
import { limits } from '@toolplane/model'
import { LRUCache } from 'lru-cache'
import type { Visitor } from './identity/visitor.ts'
import type { Mailbox } from './mailbox.ts'

/** What a client has said since its session id was made. */
interface ClientState {
  ended?: boolean
  logLevel?: LoggingLevel
}

const address = 'client states'

/** Every replica hears of each change. One that missed it serves the client as before, which gives it nothing more. */
export class ClientStates {
  readonly #states = new LRUCache<string, ClientState>({ max: limits.toolsetSessions })

  constructor(
    private readonly mailbox: Mailbox,
    onEnd: (clientKey: string) => void,
  ) {
    mailbox.listen(address, (text) => {
      const [key, change]: [string, ClientState] = JSON.parse(text)
      this.#states.set(key, { ...this.#states.get(key), ...change })
      if (change.ended) onEnd(key)
    })
  }

  get = (clientKey: string): ClientState | undefined => this.#states.get(clientKey)

  set({ owner }: Visitor, clientKey: string, change: ClientState): void {
    this.mailbox.announce(address, JSON.stringify([clientKey, change]), owner)
  }
}
