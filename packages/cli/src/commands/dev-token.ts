import type { Command } from 'commander'
import { parseSeconds } from '../arguments.ts'
import { examples } from '../terminal/help.ts'
import { print } from '../terminal/output.ts'

interface Flags {
  dir?: string
  api?: boolean
  group?: string[]
  for?: number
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
      print(await mintDevToken(dir ?? defaultDevDirectory(), subject, { api, groups, lifetimeSeconds }))
    })
