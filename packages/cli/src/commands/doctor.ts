import type { HealthCheck } from '@toolplane/api'
import { type Command, InvalidArgumentError } from 'commander'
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

export const doctor = (program: Command) =>
  withCallerFlags(
    program
      .command('doctor')
      .summary('find what is broken, and how to mend it')
      .description(
        'Check each dependency, and each hop of a route or a Toolset. Name the first that is broken, with its remedy.',
      )
      .argument('[route]', endpointHelp)
      .option('--url <url>', 'its URL, when the API is down or gives one that is out of reach', checkUrl),
  )
    .addHelpText(
      'after',
      examples(
        'doctor',
        'doctor github --as user:alice',
        'doctor toolset:tool-gateway/default --as user:alice',
      ),
    )
    .action(async (route: string | undefined, flags: DoctorFlags) => {
      const { examine } = await import('../doctor/examine.ts')
      const findings = await withProgress('Checking', () => examine(route, flags))
      const { dependencies, hops, firstBroken } = findings
      if (firstBroken) process.exitCode = exitCodes.failed.code
      if (flags.output) return printData(findings, flags.output)
      print([...table('DEPENDENCY', dependencies), ...table('HOP', hops)])
      print(
        firstBroken
          ? [`First broken: ${firstBroken.name}: ${firstBroken.detail}`, firstBroken.remedy ?? '']
          : 'Nothing is broken.',
      )
    })
