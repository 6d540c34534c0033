import type { Command } from 'commander'
import { names, removeSubject } from '../access/remove-subject.ts'
import { checkSubject } from '../arguments.ts'
import { connect } from '../connection.ts'
import { Failure } from '../failure.ts'
import { examples } from '../terminal/help.ts'
import { printWrite, type WriteFlags, withWriteFlags, write } from '../writing.ts'

export const unblock = (program: Command) =>
  withWriteFlags(
    program
      .command('unblock')
      .summary("let a blocked subject's grants count again")
      .description(
        "Take a subject out of every Block that the API manages. It fails when the subject was not blocked, or is still in another manager's Block.",
      )
      .argument('<subject>', 'as for block', checkSubject),
  )
    .addHelpText('after', examples('unblock user:bob'))
    .action(async (subject: string, flags: WriteFlags) => {
      const { client } = await connect(flags)
      const { result, before } = await write(flags, (options) =>
        removeSubject(client, { kind: 'Block' }, subject, options),
      )
      if (result.changes.length > 0) await printWrite(result, flags)
      const remaining = before
        .filter((block) => block.metadata.manager !== 'api' && names(block, subject))
        .map(
          ({ metadata }) =>
            `${subject} is still in Block ${metadata.name}, which ${metadata.manager} manages`,
        )
      if (remaining.length > 0) throw new Failure(remaining)
      if (result.changes.length === 0) throw new Failure(`${subject} is not blocked`)
    })
