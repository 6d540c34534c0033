import { isDeepStrictEqual } from 'node:util'
import type { Client, Manifest, WriteOptions } from '@toolplane/client'
import { gatewayNamespace } from '@toolplane/model/resources/kind-names'
import { keyOf, splitKey } from '@toolplane/model/resources/stored'
import type { Command } from 'commander'
import { locate, type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { connect } from '../connection.ts'
import { Failure, hasStatus } from '../failure.ts'
import { buildManifest } from '../manifests/build-manifest.ts'
import { whyNotReady } from '../readiness.ts'
import { examples, suggestion } from '../terminal/help.ts'
import { print, printData } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

interface Flags extends WriteFlags, NamespaceFlag {
  allow?: string[]
  deny?: string[]
  gateway?: string
  replace?: boolean
}

function routeSpec(url: string, { allow, deny, gateway }: Flags): Manifest<'ToolRoute'>['spec'] {
  const named = gateway === undefined ? undefined : splitKey(gateway)
  return {
    upstream: { external: { url } },
    ...(named && { toolGatewayRef: { name: named.name, namespace: named.namespace || gatewayNamespace } }),
    ...((allow || deny) && { toolFilter: { ...(allow && { allow }), ...(deny && { deny }) } }),
  }
}

/** A route's grants stay when it is replaced, so another upstream or filter must be asked for. */
async function putRoute(
  client: Client,
  route: Manifest<'ToolRoute'>,
  replace: boolean,
  options: WriteOptions,
) {
  try {
    return await client.put(route, { ...options, ifAbsent: true })
  } catch (error) {
    if (!hasStatus(error, 412)) throw error
    const current = await client.get('ToolRoute', route.metadata.name, route.metadata)
    if (!replace && !isDeepStrictEqual(current.spec, route.spec)) {
      throw new Failure(
        `route ${route.metadata.name} exists and differs; --replace changes it and keeps its grants`,
      )
    }
    return client.put({ ...current, spec: route.spec }, { ...options, ifRevision: current.metadata.revision })
  }
}

export const add = (program: Command) =>
  withWriteFlags(
    program
      .command('add')
      .summary('put an MCP server behind the gateway')
      .description('Put an MCP server behind the gateway, as a ToolRoute. It is closed until it is granted.')
      .argument('<name>', "the route's NAME or NAMESPACE/NAME")
      .argument('<url>', 'where the server answers')
      .option('--allow <glob...>', 'expose only these tools')
      .option('--deny <glob...>', 'never expose these tools')
      .option(
        '--gateway <name>',
        `NAMESPACE/NAME, or a NAME in ${gatewayNamespace} (default: the oldest there)`,
      )
      .option('--replace', 'change a route that exists')
      .addOption(namespaceOption()),
  )
    .addHelpText('after', examples("add github https://mcp.example.com/mcp --deny 'delete_*'"))
    .action(async (name: string, url: string, flags: Flags) => {
      const metadata = locate(name, flags)
      const { client } = await connect(flags)
      const manifest = buildManifest('ToolRoute', metadata, routeSpec(url, flags))
      const route = await write(flags, (options) => putRoute(client, manifest, !!flags.replace, options))
      const key = keyOf(metadata)
      if (flags.output) await printData(route, flags.output)
      const problem = flags.wait && whyNotReady(route)
      if (problem) throw new Failure(`route ${key} is stored, but not served: ${problem}`)
      if (flags.output) return
      print([
        flags.wait ? `Route ${key} is served at ${route.status.url}` : `Route ${key} is stored.`,
        'Only those who are granted it can use it. Next:',
        suggestion(['grant', 'user:alice', key], flags),
        suggestion(['get', 'route', key], flags),
      ])
    })
