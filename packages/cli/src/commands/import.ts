import { type Command, Option } from 'commander'
import { withPlacementFlags } from '../import/placement.ts'
import type { ImportFlags } from '../import/run-import.ts'
import { examples } from '../terminal/help.ts'
import { withWriteFlags } from '../writing.ts'

export const importManifests = (program: Command) =>
  withPlacementFlags(
    withWriteFlags(
      program
        .command('import')
        .summary("take over a client's MCP servers, or agentgateway's and CAIPE's")
        .description(
          "Print routes for the servers in a client's file or an agentgateway config, and Teams and grants for the tuples of a CAIPE store. Without --add it changes nothing and runs nothing. What it cannot carry over goes to standard error, and into comments. CAIPE_OPENFGA_TOKEN holds that OpenFGA's preshared key, if it has one.",
        )
        .option(
          '-f, --file <path>',
          ".mcp.json, mcp.json, claude_desktop_config.json or server.json; or agentgateway's config, its ConfigMap or its /config_dump; - for stdin",
        )
        .option('--only <name...>', "of a client's servers, only those that get these names")
        .option('--package', 'of a server.json, the package and not the URL')
        .option('--add', "add a client's servers as `add` does, with their keys and commands")
        .option('--confirm <code>', 'with --add and no terminal: the code that it printed below the list')
        .option('--replace', 'with --add: change routes that exist')
        .option('--openfga <url>', "CAIPE's OpenFGA, which is only read")
        .option('--store <name>', "the store's name or id", 'caipe-openfga')
        .addOption(
          new Option(
            '--caller-tool-check <state>',
            "with --openfga: the bridge's CAIPE_CALLER_TOOL_CHECK_ENABLED",
          ).choices(['on', 'off']),
        )
        .option(
          '--restricted-servers <ids>',
          "with --openfga: the bridge's CAIPE_RESTRICTED_MCP_SERVERS, or ''",
        )
        .option('--org-key <key>', "the bridge's CAIPE_ORG_KEY", 'caipe')
        .option(
          '--server <id...>',
          'also grant a server whose route comes from elsewhere: ID or ID=NAMESPACE/NAME',
        )
        .option('--service-account <pair...>', "SUB=CLIENT_ID: a service account's id in CAIPE, and here"),
    ),
  )
    .addHelpText(
      'after',
      examples(
        'import -f .mcp.json --add',
        'import -f config.yaml > routes.yaml',
        'import -f config.yaml --openfga http://localhost:8080 --caller-tool-check off --restricted-servers vault',
      ),
    )
    .action(async (flags: ImportFlags) => (await import('../import/run-import.ts')).runImport(flags))
