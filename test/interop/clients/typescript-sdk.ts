import * as second from '@modelcontextprotocol/client'
import { Client as FirstClient } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport as FirstTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import type { Entry } from '@toolplane/client/client-entries'
import { memoize } from 'es-toolkit'
import type { Client, Running } from './client.ts'

export const about = { name: 'matrix', version: '1.0.0' }

type SdkClient = second.Client | FirstClient

/**
 * Lists once and again only when told to, as a host does. It connects to each entry when that is first used,
 * so that one server's failure is that server's alone.
 */
export function sdkClients(connect: (entry: string, options: object) => Promise<SdkClient>): Running {
  const opened: SdkClient[] = []
  const stale = new Set<string>()
  const lists = new Map<string, string[]>()
  const clientOf = memoize(async (entry: string) => {
    const tools = { autoRefresh: false, debounceMs: 0, onChanged: () => stale.add(entry) }
    const client = await connect(entry, { listChanged: { tools } })
    opened.push(client)
    return client
  })
  return {
    async list(entry) {
      const client = await clientOf(entry)
      if (stale.delete(entry) || !lists.has(entry))
        lists.set(
          entry,
          (await client.listTools()).tools.map(({ name }) => name),
        )
      return lists.get(entry)
    },
    call: async (entry, name, args) =>
      (await clientOf(entry)).callTool({ name, arguments: { ...args } }).then(
        ({ isError, content }) => ({ failed: Boolean(isError), text: JSON.stringify(content) }),
        ({ message }) => ({ failed: true, text: message }),
      ),
    stop: () => Promise.all(opened.map((client) => client.close())),
  }
}

const overHttp =
  (Sdk, Transport, own = {}) =>
  async (entries: Entry[]) =>
    sdkClients(async (entry, options) => {
      const { url, headers } = entries.find(({ name }) => name === entry)
      const client = new Sdk(about, { ...options, ...own })
      await client.connect(new Transport(new URL(url), { requestInit: { headers } }))
      return client
    })

export const typescriptSdk1: Client = {
  name: 'TypeScript SDK 1',
  packages: [['root', '@modelcontextprotocol/sdk']],
  start: overHttp(FirstClient, FirstTransport),
}

export const typescriptSdk2: Client = {
  name: 'TypeScript SDK 2',
  packages: [['root', '@modelcontextprotocol/client']],
  start: overHttp(second.Client, second.StreamableHTTPClientTransport, {
    versionNegotiation: { mode: 'auto' },
  }),
}
