import { allItems, hasRole, type OwnQuery } from '@toolplane/client'
import { keyOf, limits } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { locate } from '../arguments.ts'
import { refreshCatalog } from '../catalog/refresh.ts'
import { firstLine, printCatalog } from '../catalog/tool-table.ts'
import { connect } from '../connection.ts'
import { Failure } from '../failure.ts'
import { type CallerFlags, gatewayToken, withCallerFlags } from '../gateway/caller.ts'
import { endpointHelp, locateEndpoint } from '../gateway/endpoint.ts'
import { ownToolTable } from '../requests/show.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData, warn } from '../terminal/output.ts'
import { withProgress } from '../terminal/progress.ts'
import { toolsApprove } from './tools-approve.ts'
import { toolsDiff } from './tools-diff.ts'

interface Flags extends CallerFlags {
  catalog?: boolean
  asOf?: string
  refresh?: boolean
  mine?: boolean
}

async function printOwnTools(route: string | undefined, flags: Flags): Promise<void> {
  const { client } = await connect(flags)
  const query = { route: route && keyOf(locate(route, flags)), limit: limits.pageSize }
  const items = []
  for await (const item of allItems(client.me.tools, query as OwnQuery)) items.push(item)
  if (flags.output) return printData({ items }, flags.output)
  return items.length > 0
    ? print(ownToolTable(items))
    : warn('You can call nothing, and may ask for nothing.')
}

/** Someone with no role and no token for the gateway can only mean their own. */
async function meansOwn(flags: Flags): Promise<boolean> {
  if (flags.as || flags.group || flags.agent || gatewayToken(flags)) return false
  return !hasRole(await (await connect(flags)).client.whoAmI())
}

async function printCallersTools(route: string | undefined, flags: Flags): Promise<void> {
  const { inSession } = await import('../gateway/session.ts')
  const { tools: items } = await inSession(route, flags, (session) => session.listTools())
  if (flags.output) return printData({ items }, flags.output)
  if (items.length === 0) return warn(`This caller may call no tool of ${route ?? 'the Toolset at /mcp'}.`)
  print(columns([['NAME', 'DESCRIPTION'], ...items.map((tool) => [tool.name, firstLine(tool.description)])]))
}

export function tools(program: Command): Command {
  const command = withCallerFlags(
    program
      .command('tools')
      .summary('list tools, and review changes to them')
      .description(
        'List the tools that a caller sees on a route or a Toolset, by asking its gateway. With no name, those at /mcp.',
      )
      .argument('[route]', endpointHelp)
      .addOption(
        new Option(
          '--mine',
          'ask the API what you may call or ask for; the default if you have no role',
        ).conflicts(['as', 'token', 'catalog', 'asOf', 'refresh']),
      )
      .addOption(
        new Option('--catalog', 'show the whole catalog, with the hidden tools').conflicts(['as', 'token']),
      )
      .addOption(
        new Option('--as-of <revision>', 'show the catalog at this revision or time').conflicts([
          'as',
          'token',
          'refresh',
        ]),
      )
      .option('--refresh', 'ask the upstream again, as the caller if one is given, and show the catalog'),
  )
    .addHelpText(
      'after',
      examples(
        'tools --as user:alice',
        'tools github --as user:alice',
        'tools team-a/db --catalog -o json',
        'tools github --refresh',
      ),
    )
    .action(async (route: string | undefined, flags: Flags) => {
      if (!flags.catalog && !flags.asOf && !flags.refresh)
        return (flags.mine || (await meansOwn(flags)) ? printOwnTools : printCallersTools)(route, flags)
      if (route === undefined || locateEndpoint(route, flags).kind === 'Toolset')
        throw new Failure(
          '--catalog, --as-of and --refresh take a route; a Toolset has no catalog of its own',
        )
      const { client } = await connect(flags)
      if (flags.refresh)
        await withProgress('Waiting for the catalog', () => refreshCatalog(client, route, flags))
      await printCatalog(client, locate(route, flags), flags)
    })
  toolsDiff(command)
  toolsApprove(command)
  return command
}
