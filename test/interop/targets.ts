import { entryName, toolsetEntryName } from '@toolplane/client/client-entries'
import { defaultGatewayKey } from '@toolplane/dev-env/boot/boot'
import type { Stack } from '../support/stack.ts'
import type { Client } from './clients/client.ts'
import { typescriptSdk1, typescriptSdk2 } from './clients/typescript-sdk.ts'
import { type Server, servers } from './servers.ts'

/** A way to reach routes. */
export interface Target {
  name: string
  /** It tells a running client when the caller's tools change. */
  live?: true
  /** It refuses a call with status 200, whatever the GatewayPolicy says. */
  keepsSessions?: true
  serversFor(client: Client): Server[]
  /** The client's entry that leads to this route, and what a tool is called there. */
  locate(stack: Stack, route: string): Promise<{ entry: string; url: string; prefix: string }>
}

export const routes: Target = {
  name: 'its route',
  serversFor: () => servers,
  async locate(stack, route) {
    const { status } = await stack.get('ToolRoute', route)
    return { entry: entryName(status.serverId), url: status.url, prefix: '' }
  },
}

const toolset: Target = {
  name: 'the Toolset',
  live: true,
  keepsSessions: true,
  // The Toolset is the client that servers see. So two clients try them all, and the rest one of each age.
  serversFor: (client) =>
    [typescriptSdk1, typescriptSdk2].includes(client)
      ? servers
      : servers.filter(({ route }) => ['time', 'everything', 'excel'].includes(route)),
  async locate(stack, route) {
    const { status } = await stack.get('ToolRoute', route)
    const entry = toolsetEntryName(defaultGatewayKey, status)
    return { entry, url: `${stack.endpoints.gateway}/mcp`, prefix: `${status.serverId}__` }
  },
}

export const targets = [routes, toolset]
