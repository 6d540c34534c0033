import type { UnusedGrant } from '@toolplane/api'
import { describeRef, limits, someOf } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { namespaceOption } from '../arguments.ts'
import { type ClientFlags, connect, withClientFlags } from '../connection.ts'
import { type PlaceFlags, parseMoment, placeOf } from '../decision-log/flags.ts'
import { warnOfCoverage } from '../decision-log/show.ts'
import { examples } from '../terminal/help.ts'
import { print, printData, warn } from '../terminal/output.ts'

interface Flags extends ClientFlags, PlaceFlags {
  days?: number
  since?: string
  soFar?: boolean
  manifests?: boolean
}

const nameOf = ({ kind, namespace = '', name }: UnusedGrant) => describeRef({ kind, namespace, name })

function describe(grant: UnusedGrant): string[] {
  const heading = `${nameOf(grant)}, of ${grant.target}`
  if (!grant.used) return [`${heading}: not used at all`]
  const lists = Object.entries({ subjects: grant.unusedSubjects, tools: grant.unusedTools })
  return [
    `${heading}:`,
    ...lists.flatMap(([what, names]) => (names.length > 0 ? `  unused ${what}: ${names.join(', ')}` : [])),
  ]
}

async function printManifests(grants: UnusedGrant[]): Promise<void> {
  for (const grant of grants) {
    if (grant.kept) warn(`${nameOf(grant)} keeps ${someOf(grant.kept.tools)}: ${grant.kept.because}.`)
    if (!grant.narrower) continue
    if (grant.manager !== 'api') {
      warn(`${nameOf(grant)} is left out: ${grant.manager} manages it. -o yaml shows its narrower form.`)
      continue
    }
    print('---')
    await printData(grant.narrower, 'yaml')
  }
}

async function run(flags: Flags): Promise<void> {
  const { client } = await connect(flags)
  const { days, since, soFar, output } = flags
  const report = await client.unused({ ...placeOf(flags), days, since, soFar, limit: limits.pageSize })
  warnOfCoverage(report)
  if (report.gaps.length > 0) warn('warning: what is shown as unused may have been used during a gap')
  if (output) return printData(report, output)
  if (report.items.length === 0)
    return warn(
      `Nothing has gone unused since ${report.since}.${soFar ? '' : ' Grants created or changed since then are left out; see --so-far.'}`,
    )
  if (flags.manifests) return printManifests(report.items)
  print(report.items.flatMap(describe))
  warn(`Unused since ${report.since}. --manifests prints narrower grants to apply.`)
}

export const unused = (program: Command) =>
  withClientFlags(
    program
      .command('unused')
      .summary('find grants and tools that no one uses')
      .description('Find the grants, subjects and tools that no call has needed. Newer grants are left out.')
      .option('--days <n>', 'the window (default: 30)', Number)
      .addOption(
        new Option('--since <time>', 'the start of the window: a time, date or age')
          .argParser(parseMoment)
          .conflicts('days'),
      )
      .addOption(
        new Option('--so-far', 'judge by the whole log, and new grants too').conflicts(['days', 'since']),
      )
      .option('--route <route>', 'only the grants of NAME or NAMESPACE/NAME')
      .addOption(namespaceOption('only this namespace (default: all that you see)'))
      .addOption(new Option('--manifests', 'print the grants cut down to what was used').conflicts('output')),
  )
    .addHelpText('after', examples('unused --days 60', 'unused -n team-a --manifests > narrower.yaml'))
    .action(run)
