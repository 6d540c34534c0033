import { clientFormats } from '@toolplane/client/client-entries'
import { type Command, Option } from 'commander'
import { type NamespaceFlag, namespaceOption, parseSeconds, subjectOrUser } from '../arguments.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { defaultSubject, type EntryFlags, entryFor } from '../gateway/client-entry.ts'
import { endpointHelp, findEndpoint } from '../gateway/endpoint.ts'
import { examples } from '../terminal/help.ts'
import { print, printData, warn } from '../terminal/output.ts'

interface Flags extends ClientFlags, NamespaceFlag, EntryFlags {
  client: keyof typeof clientFormats
}

const signInOption = (flags: string, help: string) =>
  new Option(flags, help).conflicts(['as', 'group', 'agent', 'for'])

export const connectClient = (program: Command) =>
  withClientFlags(
    program
      .command('connect')
      .summary("print the entry for an MCP client's config")
      .description(
        "Print the entry for an MCP client's config file. With no name it is for the Toolset at /mcp, where each person finds the tools that they may call. In dev it holds a token; elsewhere the client signs in by itself.",
      )
      .argument('[route]', endpointHelp)
      .addOption(
        new Option('--client <name>', 'whose format')
          .choices(Object.keys(clientFormats))
          .default('claude-code'),
      )
      .addOption(
        signInOption('--client-id <id>', "the OAuth client to sign in with (default: the gateway's)"),
      )
      .addOption(signInOption('--scope <scopes>', "what to ask the issuer for (default: the gateway's)"))
      .option('--as <subject>', `in dev: whose token (default: ${defaultSubject})`, subjectOrUser)
      .option('--group <name...>', 'in dev: the groups in the token')
      .option('--agent <id>', "in dev: for this agent, which the gateway's agentClients must list")
      .option('--for <duration>', 'in dev: how long the token lasts (default: 365d)', parseSeconds)
      .addOption(namespaceOption()),
  )
    .addHelpText(
      'after',
      examples(
        'connect',
        'connect --client vscode --as user:bob',
        'connect team-a/docs',
        'connect toolset:team-a/support',
      ),
    )
    .action(async (text: string | undefined, flags: Flags) => {
      const connection = await connect(flags)
      const endpoint = await findEndpoint(connection.client, text, flags)
      const { entry, notes } = await entryFor(connection, endpoint, flags)
      for (const note of notes) warn(note)
      if (flags.output) return printData(entry, flags.output)
      const format = clientFormats[flags.client]
      if (entry.signIn?.clientId)
        warn(
          `The issuer must let client ${entry.signIn.clientId} redirect to ${format.redirect(entry.signIn)}`,
        )
      warn(`Merge this into ${format.file}:`)
      print(format.text(entry).split('\n'))
    })
