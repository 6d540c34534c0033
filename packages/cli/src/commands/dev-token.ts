import type { Command } from 'commander'
import { parseSeconds } from '../arguments.ts'
import { findDev, namedApi, sameOrigin } from '../connection.ts'
import { examples } from '../terminal/help.ts'
import { print, warn } from '../terminal/output.ts'

interface Flags {
  dir?: string
  api?: boolean
  group?: string[]
  for?: number
}

/** Each directory has its own issuer, so a token from the wrong one is refused with no word of why. */
async function warnOfOtherDev(defaultDirectory: string): Promise<void> {
  const [running, api] = [await findDev(), namedApi()]
  if (running && (!api || sameOrigin(api, running.api))) return
  const state = running ? 'which is not the one at TOOLPLANE_API' : 'which is not running'
  warn(`warning: this token is for the dev in ${defaultDirectory}, ${state}; for another, give its --dir`)
}

export const devToken = (dev: Command) =>
  dev
    .command('token')
    .description('print a token from the dev issuer')
    .argument('<subject>', 'NAME, user:NAME or service_account:CLIENT_ID')
    .option('--dir <dir>', 'the directory of the dev')
    .option('--api', 'for the API, and not for gateways')
    .option('--group <name...>', 'the groups in the token')
    .option('--for <duration>', 'how long it lasts (default: 12h)', parseSeconds)
    .addHelpText('after', examples('dev token user:alice --group sre'))
    .action(async (subject: string, _: Flags, command: Command) => {
      const { dir, api, group: groups, for: lifetimeSeconds } = command.optsWithGlobals<Flags>()
      const { defaultDevDirectory, mintDevToken } = await import('@toolplane/dev-env/dev-directory')
      if (!dir) await warnOfOtherDev(defaultDevDirectory())
      print(await mintDevToken(dir ?? defaultDevDirectory(), subject, { api, groups, lifetimeSeconds }))
    })
