import * as second from '@modelcontextprotocol/client'
import { Client as FirstClient } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport as FirstTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import type { Entry } from '@toolplane/client/client-entries'
import { memoize } from 'es-toolkit'
import type { Client, Running } from './client.ts'

const about = { name: 'matrix', version: '1.0.0' }

/** Connects to each entry when it is first used, so that one server's failure is that server's alone. */
export function sdkClients(connect: (entry: string) => Promise<second.Client | FirstClient>): Running {
  const opened = []
  const clientOf = memoize(async (entry: string) => {
    const client = await connect(entry)
    opened.push(client)
    return client
  })
  return {
    list: async (entry) => (await (await clientOf(entry)).listTools()).tools.map(({ name }) => name),
    call: async (entry, name, args) =>
      (await clientOf(entry)).callTool({ name, arguments: { ...args } }).then(
        ({ isError, content }) => ({ failed: Boolean(isError), text: JSON.stringify(content) }),
        ({ message }) => ({ failed: true, text: message }),
      ),
    stop: () => Promise.all(opened.map((client) => client.close())),
  }
}

const overHttp = (create, Transport) => async (entries: Entry[]) =>
  sdkClients(async (entry) => {
    const { url, headers } = entries.find(({ name }) => name === entry)
    const client = create()
    await client.connect(new Transport(new URL(url), { requestInit: { headers } }))
    return client
  })

export const typescriptSdk1: Client = {
  name: 'TypeScript SDK 1',
  packages: [['root', '@modelcontextprotocol/sdk']],
  start: overHttp(() => new FirstClient(about), FirstTransport),
}

export const typescriptSdk2: Client = {
  name: 'TypeScript SDK 2',
  packages: [['root', '@modelcontextprotocol/client']],
  start: overHttp(
    () => new second.Client(about, { versionNegotiation: { mode: 'auto' } }),
    second.StreamableHTTPClientTransport,
  ),
}
