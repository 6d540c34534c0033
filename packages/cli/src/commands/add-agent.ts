import { keyOf } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { connect } from '../connection.ts'
import { Failure } from '../failure.ts'
import { editGatewayPolicy, locateGateway } from '../gateway/edit-policy.ts'
import { printWarnings } from '../plan/sort-notes.ts'
import { examples } from '../terminal/help.ts'
import { print, printData } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

interface Flags extends WriteFlags {
  clientId?: string
  gateway: string
}

export const addAgent = (program: Command) =>
  withWriteFlags(
    program
      .command('add-agent')
      .summary("tell a gateway which tokens are an agent's")
      .description(
        "List an agent's OAuth client in agentClients of the gateway's GatewayPolicy, and keep the rest of that policy. It grants nothing.",
      )
      .argument('<id>', "the agent's id, as in agent:ID")
      .option('--client-id <id>', "the OAuth client that its tokens are issued to (default: the agent's id)")
      .option('--gateway <name>', 'NAME or NAMESPACE/NAME', 'default'),
  )
    .addHelpText('after', examples('add-agent triage-bot --client-id triage-prod'))
    .action(async (agent: string, flags: Flags) => {
      const { clientId = agent } = flags
      const gateway = locateGateway(flags.gateway)
      const { client } = await connect(flags)
      // A policy for a misspelt gateway would bind no agent.
      await client.get('ToolGateway', gateway.name, gateway)
      function list({ agentClients = {} }: { agentClients?: Record<string, string> }) {
        const holder = new Map(Object.entries(agentClients)).get(clientId) ?? agent
        if (holder !== agent)
          throw new Failure(`client ${clientId} is agent ${holder}'s in GatewayPolicy ${keyOf(gateway)}`)
        return { agentClients: { ...agentClients, [clientId]: agent } }
      }
      const policy = await write(flags, (options) => editGatewayPolicy(client, gateway, list, options))
      printWarnings(policy.status)
      if (flags.output) return printData(policy, flags.output)
      print(`Gateway ${keyOf(gateway)} takes tokens of client ${clientId} for agent ${agent}'s.`)
    })
