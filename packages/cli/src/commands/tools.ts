import type { Command } from 'commander'
import { type CallerFlags, withCallerFlags } from '../gateway/caller.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData, warn } from '../terminal/output.ts'

const firstLine = (text = '') =>
  text
    .trim()
    .split(/\r?\n/, 1)[0]
    ?.replace(/(?<=^.{100}).+/su, '…') ?? ''

export const tools = (program: Command) =>
  withCallerFlags(
    program
      .command('tools')
      .summary('list the tools that a caller sees on a route')
      .description('List the tools that a caller sees on a route, by asking its gateway.')
      .argument('<route>', 'NAME or NAMESPACE/NAME'),
  )
    .addHelpText('after', examples('tools github --as user:alice', 'tools team-a/db -o json'))
    .action(async (route: string, flags: CallerFlags) => {
      const { inSession } = await import('../gateway/session.ts')
      const { tools: items } = await inSession(route, flags, (session) => session.listTools())
      if (flags.output) return printData({ items }, flags.output)
      if (items.length === 0) return warn(`This caller may call no tool of ${route}.`)
      print(
        columns([['NAME', 'DESCRIPTION'], ...items.map((tool) => [tool.name, firstLine(tool.description)])]),
      )
    })
