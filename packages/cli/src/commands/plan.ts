import type { Command } from 'commander'
import { checkSubject } from '../arguments.ts'
import { withClientFlags } from '../connection.ts'
import { exitCodes } from '../failure.ts'
import { type FileFlags, filesToSend, withFileFlags } from '../manifests/send-files.ts'
import { planMarkdown } from '../plan/plan-markdown.ts'
import { printPlan } from '../plan/print-plan.ts'
import { examples } from '../terminal/help.ts'
import { type Format, print, printData } from '../terminal/output.ts'

interface Flags extends Omit<FileFlags, 'output'> {
  output?: Format | 'markdown'
  appliedBy?: string
}

export const plan = (program: Command) =>
  withClientFlags(
    withFileFlags(
      program
        .command('plan')
        .summary('show what an apply would change, and who would gain or lose tools')
        .description(
          'Show the objects that an apply would change, and who would gain or lose which tools. Nothing is stored, so a viewer may plan. It exits with 2 when there are changes.',
        ),
    ).option(
      '--applied-by <subject>',
      'who applies these files; undoing their earlier changes is not reported',
      checkSubject,
    ),
    ['markdown'],
  )
    .addHelpText(
      'after',
      examples('plan -f routes/', 'plan -f team-a/ --prune team-a -o markdown > comment.md'),
    )
    .action(async ({ output, appliedBy, ...flags }: Flags) => {
      const send = await filesToSend(flags)
      const result = await send({ dryRun: true })
      for (const change of result.changes) {
        const others = change.undoes?.filter(({ actor }) => actor !== appliedBy)
        change.undoes = others?.length ? others : undefined
      }
      if (result.changes.length > 0) process.exitCode = exitCodes.changes.code
      if (output === 'markdown') return print(planMarkdown(result))
      if (output) return printData(result, output)
      printPlan(result)
      if (result.changes.length > 0)
        print(['', `To apply just this plan, add --planned-at ${result.revision}.`])
    })
