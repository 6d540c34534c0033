import type { Client, Explanation } from '@toolplane/client'
import type { PanelArguments } from '../data/address.ts'

/** Whether a call would be allowed: one given by its parts, or the one that a decision was about. */
export async function explain(client: Client, args: PanelArguments, asOf?: string): Promise<Explanation> {
  const { subject = '', route = '', tool, agent } = args
  if (!args.decision) return client.explain({ subject, route, tool, agent, asOf })
  const past = await client.decision(args.decision)
  const { prompt, resource } = past
  const call = {
    route: past.route ?? '',
    tool: past.tool,
    prompt,
    resource,
    agent: past.agent,
    group: past.groups,
  }
  return client.explain({ subject: past.caller ?? 'anonymous', ...call, asOf })
}
