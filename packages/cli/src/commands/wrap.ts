import { limits } from '@toolplane/model/schemaless'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { parseSeconds } from '../arguments.ts'
import { shutdownSignal } from '../shutdown.ts'
import { examples } from '../terminal/help.ts'
import { handOverToInit } from '../wrap/init.ts'
import type { WrapFlags } from '../wrap/run-wrap.ts'

const wholeNumber = (least: number, most: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text)
  throw new InvalidArgumentError(`Give a number from ${least} to ${most}.`)
}

/** A timer cannot run for much over three weeks. */
function timerSeconds(text: string): number {
  const seconds = parseSeconds(text)
  if (seconds > 7 * 24 * 3600) throw new InvalidArgumentError('Give at most 7d.')
  return seconds
}

const duration = (flags: string, description: string, seconds: number) =>
  new Option(`${flags} <duration>`, description)
    .argParser(timerSeconds)
    .default(seconds, seconds % 60 ? `${seconds}s` : `${seconds / 60}m`)

function addOrigin(text: string, earlier: string[] = []): string[] {
  if (URL.canParse(text) && new URL(text).origin === text) return [...earlier, text]
  throw new InvalidArgumentError('Give an origin such as https://app.example.com, with no path.')
}

export const wrap = (program: Command) =>
  program
    .command('wrap')
    .summary('serve a stdio MCP server over HTTP')
    .description(
      "Run a stdio MCP server, and serve it as streamable HTTP at /mcp, with its health at /healthz. It can be a container's entry point. Callers must send TOOLPLANE_WRAP_TOKEN as their bearer where that is set, and beyond loopback it must be set. The command gets the rest of the environment, and standard error.",
    )
    .usage('[options] -- <command...>')
    .argument('<command...>', 'the program and its arguments')
    .option('--host <address>', 'where to listen', '127.0.0.1')
    .option('--port <number>', '0 picks a free one', wholeNumber(0, 65_535), 8080)
    .option('--no-auth', 'take any caller without a token, where the network admits only the gateway')
    .option('--allow-origin <origin>', "take this web page's requests; may be repeated", addOrigin)
    .option('--per-session', 'give each MCP session a process of its own')
    .addOption(
      new Option('--max-sessions <number>', 'how many of those may run')
        .argParser(wholeNumber(1, 10_000))
        .default(limits.stdioSessions)
        .implies({ perSession: true }),
    )
    .addOption(
      duration('--idle-timeout', 'end a session that has had no request open for so long', 600).implies({
        perSession: true,
      }),
    )
    .addOption(
      duration('--hang-timeout', 'end a process that answers no ping for so long', limits.stdioHangSeconds),
    )
    .addOption(duration('--drain-timeout', 'how long calls may take to finish after SIGTERM', 20))
    .addHelpText(
      'after',
      examples(
        'wrap -- npx -y @modelcontextprotocol/server-memory',
        'wrap --host 0.0.0.0 --per-session -- playwright-mcp',
      ),
    )
    .action(async (words: string[], flags: WrapFlags) => {
      handOverToInit()
      const shutdown = shutdownSignal()
      const { runWrap } = await import('../wrap/run-wrap.ts')
      await runWrap(words, flags, shutdown)
    })
