import { describeSource } from '@toolplane/client/sources'
import { keyOf } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { removeSubject, type Selection } from '../access/remove-subject.ts'
import { type Target, type TargetFlags, targetOf } from '../access/target.ts'
import { checkSubject, namespaceOption } from '../arguments.ts'
import { connect } from '../connection.ts'
import { Failure } from '../failure.ts'
import { examples } from '../terminal/help.ts'
import { warn } from '../terminal/output.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

const grantsOn = (target: Target): Selection =>
  'agent' in target
    ? {
        kind: 'AgentGrant',
        matches: (grant) => grant.kind === 'AgentGrant' && grant.spec?.agent === target.agent,
      }
    : {
        kind: 'ToolGrant',
        namespace: target.namespace,
        matches: (grant) => grant.kind === 'ToolGrant' && grant.spec?.route === target.name,
      }

export const revoke = (program: Command) =>
  withWriteFlags(
    program
      .command('revoke')
      .summary('take a subject out of the grants on a route or an agent')
      .description(
        "Take a subject out of every grant on a route or an agent that the API manages, however it was written. It says when access remains through a team, a group, user:* or another manager's grant, and fails when there is nothing to revoke. To cut someone off everywhere, use block.",
      )
      .argument('<subject>', 'as for grant', checkSubject)
      .argument('[route]', 'NAME or NAMESPACE/NAME')
      .option('--agent <id>', 'revoke this agent, in place of a route')
      .addOption(namespaceOption()),
  )
    .addHelpText('after', examples('revoke user:alice github', 'revoke team:sre --agent triage-bot'))
    .action(async (subject: string, route: string | undefined, flags: WriteFlags & TargetFlags) => {
      const target = targetOf(route, flags)
      const { client } = await connect(flags)
      const { result } = await write(flags, (options) =>
        removeSubject(client, grantsOn(target), subject, options),
      )
      const place = 'agent' in target ? target : { route: keyOf(target) }
      const { items } = await client.accessSources({ subject, ...place })
      // After a dry run, the grants that it would edit are still there.
      const edited = new Set(result.changes.map(({ name }) => name))
      const remaining = items
        .filter(({ name, holder }) => holder !== subject || !edited.has(name))
        .map((source) => describeSource(subject, source))
      if (result.changes.length === 0) {
        const on = 'agent' in target ? `agent ${target.agent}` : `route ${keyOf(target)}`
        throw new Failure([`nothing to revoke: no API-managed grant on ${on} names ${subject}`, ...remaining])
      }
      const answer = { ...result, remaining }
      await printWrite(answer, flags)
      warn(remaining.map((path) => `warning: ${path}`))
    })
