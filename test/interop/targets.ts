import { entryName } from '@toolplane/client/client-entries'
import type { Stack } from '../support/stack.ts'

/** A way to reach routes. */
export interface Target {
  name: string
  /** The client's entry that leads to this route, and what a tool is called there. */
  locate(stack: Stack, route: string): Promise<{ entry: string; url: string; prefix: string }>
}

export const routes: Target = {
  name: 'its route',
  async locate(stack, route) {
    const { status } = await stack.get('ToolRoute', route)
    return { entry: entryName(status.serverId), url: status.url, prefix: '' }
  },
}

export const targets = [routes]
