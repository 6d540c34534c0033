import { symlink } from 'node:fs/promises'
import { join } from 'node:path'
import { Client as Host } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js'
import { installed } from '../install.ts'
import { type Client, configFor } from './client.ts'
import { about, sdkClients } from './typescript-sdk.ts'

/** Claude Desktop's entry, started by the TypeScript SDK in its place. */
export const mcpRemote: Client = {
  name: 'mcp-remote',
  packages: [['npm', 'mcp-remote']],
  start: async (entries, sandbox) =>
    sdkClients(async (entry, options) => {
      const { command, args, env } = configFor('claude-desktop', entries).mcpServers[entry]
      const offline = { npm_config_offline: 'true', npm_config_update_notifier: 'false' }
      const place = await sandbox.place({ ...env, ...offline })
      // So that npx finds the pinned copy.
      await symlink(await installed('npm', 'node_modules'), join(place.cwd, 'node_modules'))
      const host = new Host(about, options)
      await host.connect(new StdioClientTransport({ command, args, ...place, stderr: 'ignore' }))
      return host
    }),
}
