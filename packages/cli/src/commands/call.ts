import type { Command } from 'commander'
import { parseSeconds } from '../arguments.ts'
import { Failure } from '../failure.ts'
import { type CallerFlags, withCallerFlags } from '../gateway/caller.ts'
import { endpointHelp, isListedName } from '../gateway/endpoint.ts'
import { toolsetRefusal } from '../gateway/refusal.ts'
import { toolArguments } from '../gateway/tool-arguments.ts'
import { examples } from '../terminal/help.ts'
import { print, printData, printProse } from '../terminal/output.ts'

interface Flags extends CallerFlags {
  timeout?: number
}

export const call = (program: Command) =>
  withCallerFlags(
    program
      .command('call')
      .summary('call a tool through the gateway')
      .description('Call a tool through the gateway. A refusal shows its reason and the id of the decision.')
      .usage('[options] [route] <tool> [arguments...]')
      .argument('<route>', `${endpointHelp}; leave it out to call a tool as /mcp lists it`)
      .argument('[tool]', "the tool's name there")
      .argument('[arguments...]', "one JSON object, or key=value words, typed by the tool's schema")
      .option('--timeout <duration>', 'how long to wait for the answer (default: 60s)', parseSeconds),
  )
    .addHelpText(
      'after',
      examples(
        'call github get_issue number=7 --as user:alice',
        `call github search '{"labels": ["bug"]}'`,
        'call github__get_issue number=7 --as user:alice',
      ),
    )
    .action(async (first: string, second: string | undefined, rest: string[], flags: Flags) => {
      const given = second === undefined ? [first] : [first, second, ...rest]
      const route = isListedName(first) ? undefined : given.shift()
      const [name, ...words] = given
      if (name === undefined)
        throw new Failure('give a tool after the route, or a listed name such as github__get_issue')
      const { inSession } = await import('../gateway/session.ts')
      const result = await inSession(route, flags, async (session) => {
        const findTool = async () => (await session.listTools()).tools.find((tool) => tool.name === name)
        const timeout = flags.timeout && flags.timeout * 1000
        return session.callTool({ name, arguments: await toolArguments(words, findTool) }, { timeout })
      })
      const refusal = toolsetRefusal(result)
      if (refusal && !flags.output) throw refusal
      if (flags.output) await printData(result, flags.output)
      else if (result.content.length === 0) await printData(result.structuredContent ?? {}, 'json')
      else {
        for (const part of result.content) {
          if (part.type === 'text') printProse(part.text)
          else print(`[${part.type}: -o json shows it]`)
        }
      }
      if (result.isError) throw refusal ?? new Failure(`${name} reported an error`)
    })
