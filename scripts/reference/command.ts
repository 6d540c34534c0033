import type { createProgram } from '@toolplane/cli/program'
import { countBy, maxBy, uniq } from 'es-toolkit'
import { code, page, table } from './markdown.ts'

type Command = ReturnType<typeof createProgram>

/** An option that at least this many commands describe alike is stated once, for all of them. */
const sharedFrom = 10

export function helpOf(command: Command): string {
  let help = ''
  const writeOut = (text: string) => {
    help += text
  }
  command.configureOutput({ writeOut, getOutHelpWidth: () => 120, getOutHasColors: () => false }).outputHelp()
  return help
}

export const commandsUnder = (parent: Command): Command[] =>
  parent
    .createHelp()
    .visibleCommands(parent)
    .filter((command) => command.name() !== 'help')
    .flatMap((command) => [command, ...commandsUnder(command)])

function sharedOptions(program: Command): string[][] {
  const options = commandsUnder(program).flatMap((command) => command.options)
  return uniq(options.map(({ flags }) => flags)).flatMap((flags) => {
    const wordings = countBy(
      options.filter((option) => option.flags === flags),
      ({ description }) => description,
    )
    const [description = '', count = 0] = maxBy(Object.entries(wordings), ([, times]) => times) ?? []
    return count < sharedFrom ? [] : [[code(flags), description]]
  })
}

const introduction = `\`toolplane COMMAND --help\` gives each command's options, subcommands and examples.

\`\`\`sh
toolplane grant --help
\`\`\`

A command that writes returns once its change is enforced. Results go to standard output, and everything else to standard error.
\`import\` and \`discover\` also read from [CAIPE](caipe.md), an open-source agent platform.`

export function commandPage(program: Command): string {
  program.configureHelp({ subcommandTerm: (command) => command.name() })
  return page(
    'The command',
    'command.ts',
    introduction,
    `\`\`\`text\n${helpOf(program)}\`\`\``,
    '## Options that many commands share',
    table(['Option', 'Meaning'], sharedOptions(program)),
  )
}
