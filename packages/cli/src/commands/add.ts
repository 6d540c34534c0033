import { gatewayNamespace, keyOf } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { locate, type NamespaceFlag, namespaceOption } from '../arguments.ts'
import { connect } from '../connection.ts'
import { Failure, ignoreMissing } from '../failure.ts'
import { findEndpoint } from '../gateway/endpoint.ts'
import { whyNotReady } from '../readiness.ts'
import { examples, suggestion } from '../terminal/help.ts'
import { print, printData } from '../terminal/output.ts'
import type { AddFlags, Target } from '../upstreams/add-route.ts'
import { fillCatalog } from '../upstreams/fill-catalog.ts'
import { withWriteFlags } from '../writing.ts'

/** Only the words after `--` are ever run, so a mistyped URL cannot start a program. */
function targetOf(
  words: string[],
  { env, keyEnv, keyFile, keyHeader, keyQuery, transport, oauth }: AddFlags,
): Target {
  const dashes = process.argv.indexOf('--')
  const keyed = keyEnv !== undefined || keyFile !== undefined
  if (keyHeader !== undefined && !keyed) throw new Failure('--key-header needs --key-env or --key-file')
  if (dashes > 0 && process.argv.length - dashes - 1 === words.length) {
    if (keyed || keyQuery !== undefined)
      throw new Failure('a command takes its key from its environment; use --env')
    if (transport ?? oauth) throw new Failure(`--${oauth ? 'oauth' : 'transport'} is for a URL`)
    return { words }
  }
  const [url = '', extra] = words
  if (extra !== undefined) throw new Failure('give one URL, or -- and then a command')
  if (oauth !== undefined && !/^https?:\/\/\S+$/.test(oauth))
    throw new Failure("--oauth takes the issuer's URL")
  if (env) throw new Failure('--env is for a command; for a URL use --key-env')
  return { url }
}

export const add = (program: Command) =>
  withWriteFlags(
    program
      .command('add')
      .summary('put an MCP server behind the gateway')
      .description('Put an MCP server behind the gateway, as a ToolRoute. It is closed until it is granted.')
      .usage('[options] <name> (<url> | -- <command...>)')
      .argument('<name>', "the route's NAME or NAMESPACE/NAME")
      .argument('<server...>', 'its URL; or in dev, after --, a command that speaks MCP on stdio')
      .option('--allow <glob...>', 'expose only these tools')
      .option('--deny <glob...>', 'never expose these tools')
      .addOption(
        new Option(
          '--transport <name>',
          'streamable HTTP, or the older SSE (default: the one that it speaks)',
        ).choices(['http', 'sse']),
      )
      .option('--key-env <variable>', "in dev: the variable that holds the server's API key")
      .addOption(
        new Option('--key-file <path>', 'in dev: the file that holds it, or - for stdin').conflicts('keyEnv'),
      )
      .option('--key-header <name>', 'send the key in this header, and not as a bearer')
      .addOption(
        new Option(
          '--key-query <name>',
          "send the key in this query parameter; a key in the URL's query moves there by itself",
        ).conflicts('keyHeader'),
      )
      .addOption(
        new Option(
          '--oauth <issuer>',
          'let people link their own accounts at this authorization server',
        ).conflicts(['keyEnv', 'keyFile', 'keyQuery']),
      )
      .option('--env <variable...>', "for a command: NAME=VALUE, or NAME to pass on this shell's")
      .option(
        '--gateway <name>',
        `NAMESPACE/NAME, or a NAME in ${gatewayNamespace} (default: the oldest there)`,
      )
      .option('--replace', 'change a route that exists')
      .addOption(namespaceOption()),
  )
    .addHelpText(
      'after',
      examples(
        "add github https://mcp.example.com/mcp --key-env GITHUB_TOKEN --deny 'delete_*'",
        'add browser -- npx -y @playwright/mcp',
      ),
    )
    .action(async (name: string, words: string[], flags: AddFlags & NamespaceFlag) => {
      const metadata = locate(name, flags)
      const target = targetOf(words, flags)
      const { addRoute } = await import('../upstreams/add-route.ts')
      const connection = await connect(flags)
      const { offerOauth, useOauth } = await import('../upstreams/use-oauth.ts')
      let added = await addRoute(connection, metadata, target, flags)
      if (flags.oauth) added = await useOauth(connection, added, flags.oauth, flags)
      const key = keyOf(metadata)
      const filled =
        flags.wait && !whyNotReady(added) ? await fillCatalog(connection.client, added, flags) : undefined
      const { lines = [], authorizationServer: issuer } = filled ?? {}
      let route = filled?.route ?? added
      const agreed = issuer && (await offerOauth(route, issuer, flags))
      if (agreed) route = await useOauth(connection, route, issuer, flags)
      const problem = flags.wait && whyNotReady(agreed ? route : added)
      if (flags.output) await printData(route, flags.output)
      if (problem) throw new Failure(`route ${key} is stored, but not served: ${problem}`)
      if (flags.output) return
      const toolset = await findEndpoint(connection.client, undefined, {}).catch(ignoreMissing)
      const isHeld = toolset?.status.url && toolset.status.routes?.includes(key)
      const linkAt = agreed ? issuer : flags.oauth
      const grant = ['grant', 'user:alice', key]
      const next = linkAt
        ? [grant, ['link', key]]
        : [['tools', key, '--catalog'], grant, ['get', 'route', key]]
      print([
        flags.wait ? `Route ${key} is served at ${route.status.url}` : `Route ${key} is stored.`,
        ...lines,
        ...(linkAt ? [`Each person links their own account at ${linkAt}, and then sees its tools.`] : []),
        'Only those who are granted it can use it. Next:',
        ...next.map((words) => suggestion(words, flags)),
        suggestion(isHeld ? ['connect'] : ['connect', key], flags),
      ])
    })
