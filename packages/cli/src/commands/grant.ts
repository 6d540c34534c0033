import type { Client } from '@toolplane/client'
import { compileGlob, grantTermsOf } from '@toolplane/model/schemaless'
import type { Command } from 'commander'
import { type ScopeFlags, scopeOf, withScopeFlags } from '../access/scope-flags.ts'
import { type Target, type TargetFlags, targetOf } from '../access/target.ts'
import { checkSubject, namespaceOption, parseSeconds } from '../arguments.ts'
import { connect } from '../connection.ts'
import { buildManifest, generatedName } from '../manifests/build-manifest.ts'
import { examples } from '../terminal/help.ts'
import { print, warn } from '../terminal/output.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

interface Flags extends WriteFlags, TargetFlags, ScopeFlags {
  for?: number
}

function grantManifest(subject: string, target: Target, flags: Flags) {
  const expiresAt = flags.for ? new Date(Date.now() + flags.for * 1000).toISOString() : undefined
  const terms = { subjects: [subject], expiresAt, reason: flags.message }
  if ('agent' in target) {
    return buildManifest(
      'AgentGrant',
      { name: generatedName([target.agent, subject]) },
      { ...terms, ...target },
    )
  }
  const scope = scopeOf(flags)
  const details = grantTermsOf(scope) ? [JSON.stringify(scope)] : scope.tools
  const metadata = { namespace: target.namespace, name: generatedName([target.name, subject], details) }
  return buildManifest('ToolGrant', metadata, { ...terms, route: target.name, ...scope })
}

/** The globs that match no exposed tool. A grant on a misspelt route would wait for whoever takes that name, so it must exist. */
async function idleGlobs(client: Client, target: Target, globs: string[] = []): Promise<string[]> {
  if ('agent' in target) return []
  const { tools = [] } = (await client.get('ToolRoute', target.name, target)).status
  return tools.length > 0 ? globs.filter((glob) => !tools.some(compileGlob(glob))) : []
}

export const grant = (program: Command) =>
  withWriteFlags(
    withScopeFlags(
      program
        .command('grant')
        .summary('let a subject use a route or an agent')
        .description(
          'Let a subject use a route or an agent. Grants add up. Granting the same tools again replaces the expiry.',
        )
        .argument(
          '<subject>',
          'user:ID, service_account:ID, team:NAME, group:NAME, agent:ID or anonymous',
          checkSubject,
        )
        .argument('[route]', 'NAME or NAMESPACE/NAME'),
    )
      .option('--agent <id>', 'grant this agent, in place of a route')
      .option('--for <duration>', 'end the grant after this long, such as 2h or 7d', parseSeconds)
      .addOption(namespaceOption()),
  )
    .addHelpText(
      'after',
      examples(
        "grant team:sre github --tools 'get_*' 'list_*'",
        'grant group:developers files --read-only --under path=/srv/docs',
        'grant user:alice team-a/db --for 2h -m "Incident 512"',
        'grant user:alice --agent triage-bot',
      ),
    )
    .action(async (subject: string, route: string | undefined, flags: Flags) => {
      const target = targetOf(route, flags)
      const { client } = await connect(flags)
      const idle = await idleGlobs(client, target, flags.tools)
      const manifest = grantManifest(subject, target, flags)
      const result = await write(flags, (options) => client.apply(manifest, options))
      await printWrite(result, flags)
      // The API warns of those that match no tool at all.
      const hidden = idle.filter(
        (glob) => !result.warnings.some(({ message }) => message.startsWith(`"${glob}"`)),
      )
      warn(hidden.map((glob) => `warning: "${glob}" matches no tool that ${route} is known to expose`))
      if (manifest.spec?.expiresAt && !flags.output) print(`The grant ends at ${manifest.spec.expiresAt}.`)
    })
