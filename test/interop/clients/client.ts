import type { Entry } from '@toolplane/client/client-entries'
import { clientFormats } from '@toolplane/client/client-entries'
import { merge } from 'es-toolkit'
import type { Pinned } from '../pins.ts'
import type { Sandbox } from '../sandbox.ts'

/** What the client shows of a call, to its program, its model or its user. */
export interface Outcome {
  failed: boolean
  text: string
}

/** A running client. It takes one request at a time, and names each server by its entry. */
export interface Running {
  list(entry: string): Promise<string[]>
  call(entry: string, tool: string, args: object): Promise<Outcome>
  stop(): Promise<unknown>
}

export interface Client {
  name: string
  packages: Pinned[]
  /** It drops its session on any 4xx. */
  needsRefusalStatus?: true
  /** So it never calls a tool that the caller has lost. */
  listsBeforeEachCall?: true
  /** What it tells its model of a tool that has left its list. It does not ask the server then. */
  unlisted?: string
  /** It goes on offering such a tool to its model. */
  offersLostTools?: true
  start(entries: Entry[], sandbox: Sandbox): Promise<Running>
}

/** The client's config file, once what `toolplane connect` prints for each entry is merged into it. */
export const configFor = (format: keyof typeof clientFormats, entries: Entry[]) =>
  entries.reduce((config, entry) => merge(config, JSON.parse(clientFormats[format].text(entry))), {})
