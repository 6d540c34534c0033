import type { HealthCheck } from '@toolplane/api'
import { type Command, InvalidArgumentError } from 'commander'
import type { TokenFindings } from '../doctor/check-token.ts'
import type { DoctorFlags } from '../doctor/examine.ts'
import { exitCodes } from '../failure.ts'
import { withCallerFlags } from '../gateway/caller.ts'
import { endpointHelp } from '../gateway/endpoint.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData } from '../terminal/output.ts'
import { withProgress } from '../terminal/progress.ts'

function checkUrl(text: string): string {
  if (/^https?:\/\/[^@]+$/i.test(text) && URL.canParse(text)) return text
  throw new InvalidArgumentError('Give an http:// or https:// URL, with no user name.')
}

const table = (heading: string, checks: HealthCheck[]): string[] =>
  checks.length === 0
    ? []
    : [
        ...columns([
          [heading, 'STATE', 'DETAIL'],
          ...checks.map(({ name, state, detail }) => [name, state, detail]),
        ]),
        '',
      ]

function tokenLines(token: TokenFindings, tried: boolean): string[] {
  const { issuer, issuerName, subject, groups, agent, problem } = token
  const untried = !tried && !token.forApi && !problem
  const rows = Object.entries({
    'read by': token.reader,
    issuer: issuerName ? `${issuer}, named ${issuerName}` : issuer,
    audience: token.audiences && (token.audiences.join(', ') || 'none'),
    expires: token.expiresAt,
    subject,
    kind: token.kind,
    groups: groups && (groups.join(', ') || 'none'),
    client: token.client,
    agent: subject && (agent ? `agent:${agent}` : 'none'),
    signature: untried ? 'not checked; name a route, or give --url' : undefined,
    refused: problem,
    note: token.note,
  })
  return [...columns([['TOKEN', 'READING'], ...rows.filter((row): row is [string, string] => !!row[1])]), '']
}

const allClear = (notReady = 0): string =>
  notReady === 0
    ? 'Nothing is broken.'
    : `The installation works, but ${notReady} ${notReady === 1 ? 'route is' : 'routes are'} not Ready. \`toolplane get routes -A\` shows why.`

export const doctor = (program: Command) =>
  withCallerFlags(
    program
      .command('doctor')
      .summary('find what is broken, and how to mend it')
      .description(
        'Check each dependency, and each hop of a route or a Toolset. Name the first that is broken, with its remedy. With a token, also say how it is read.',
      )
      .argument('[route]', endpointHelp)
      .option('--url <url>', 'its URL, when the API is down or gives one that is out of reach', checkUrl),
  )
    .addHelpText(
      'after',
      examples(
        'doctor',
        'doctor --token "$JWT"',
        'doctor github --as user:alice',
        'doctor toolset:tool-gateway/default --as user:alice',
      ),
    )
    .action(async (route: string | undefined, flags: DoctorFlags) => {
      const { examine } = await import('../doctor/examine.ts')
      const findings = await withProgress('Checking', () => examine(route, flags))
      const { dependencies, token, hops, firstBroken, routesNotReady } = findings
      if (firstBroken) process.exitCode = exitCodes.failed.code
      if (flags.output) return printData(findings, flags.output)
      print([
        ...table('DEPENDENCY', dependencies),
        ...(token ? tokenLines(token, hops.length > 0) : []),
        ...table('HOP', hops),
      ])
      print(
        firstBroken
          ? [`First broken: ${firstBroken.name}: ${firstBroken.detail}`, firstBroken.remedy ?? '']
          : allClear(routesNotReady),
      )
    })
