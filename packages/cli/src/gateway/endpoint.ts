import type { Client, Resource } from '@toolplane/client'
import { keyOf } from '@toolplane/model/schemaless'
import { locate, type NamespaceFlag } from '../arguments.ts'
import { Failure, hasStatus, ignoreMissing } from '../failure.ts'
import { whyNotReady } from '../readiness.ts'

const toolsetPrefix = 'toolset:'

export const endpointHelp = `a route's NAME or NAMESPACE/NAME, or the same after ${toolsetPrefix}`

/** What an MCP client connects to. */
export interface Endpoint extends Pick<Resource, 'status'> {
  kind: 'ToolRoute' | 'Toolset'
  key: string
}

/** No route's name has a colon, so a namespace may still be called `toolset`. */
export function locateEndpoint(text: string, flags: NamespaceFlag) {
  const isToolset = text.startsWith(toolsetPrefix)
  const kind: Endpoint['kind'] = isToolset ? 'Toolset' : 'ToolRoute'
  return { kind, ...locate(isToolset ? text.slice(toolsetPrefix.length) : text, flags) }
}

/** Every name that a Toolset lists has an underscore, and no route's or Toolset's name has one. */
export const isListedName = (word: string): boolean => word.includes('_')

/** With no name, the default gateway's own Toolset, whose address takes no role to read. */
export async function findEndpoint(
  client: Client,
  text: string | undefined,
  flags: NamespaceFlag,
): Promise<Endpoint> {
  if (text === undefined) {
    if (flags.namespace) throw new Failure('--namespace needs the name of a route or a Toolset')
    const { toolset: key, ...status } = await client.defaultToolset()
    return { kind: 'Toolset', key, status: { conditions: [], gateway: key, ...status } }
  }
  const { kind, ...named } = locateEndpoint(text, flags)
  const { status } = await client.get(kind, named.name, named).catch(async (error) => {
    if (kind !== 'ToolRoute' || !hasStatus(error, 403)) throw error
    // Those who may call a route may know its address.
    const own = await client.me.route(named.name, named).catch(ignoreMissing)
    if (!own) throw error
    return { status: { conditions: [], ...own } }
  })
  return { kind, key: keyOf(named), status }
}

export function notServed(endpoint: Endpoint): Failure {
  const word = endpoint.kind === 'Toolset' ? 'toolset' : 'route'
  const why = whyNotReady(endpoint) ?? `\`toolplane get ${word} ${endpoint.key}\` says why`
  return new Failure(`${word} ${endpoint.key} is not served: ${why}`)
}
