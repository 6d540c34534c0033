import type { Command } from 'commander'
import { parsePort } from '../arguments.ts'
import { namedApi } from '../connection.ts'
import { Failure } from '../failure.ts'
import type { LoginFlags } from '../login/sign-in.ts'
import { examples } from '../terminal/help.ts'

const apiArgument = ['[url]', 'the API (default: TOOLPLANE_API)'] as const

function apiOf(url?: string): string {
  const api = namedApi(url)
  if (api) return api
  throw new Failure("give the API's URL, or set TOOLPLANE_API. A running dev needs no login")
}

export const login = (program: Command) =>
  program
    .command('login')
    .summary('sign in to an API, with a browser')
    .description(
      "Sign in by OAuth's device flow or, where the issuer refuses that, with a browser on this machine. The tokens are kept in your user config directory, renewed as needed, and used only while TOOLPLANE_API is this URL.",
    )
    .argument(...apiArgument)
    .option('--issuer <url>', "the OpenID issuer (default: the API's)")
    .option('--client-id <id>', "the OAuth client (default: the console's)")
    .option('--scope <scopes>', "what to ask the issuer for (default: the console's)")
    .option('--browser', 'do not try the device flow')
    .option('--port <port>', 'the browser returns to http://localhost:PORT/callback', parsePort, 8250)
    .addHelpText('after', examples('login https://toolplane.example.com'))
    .action(async (url: string | undefined, flags: LoginFlags) => {
      const { signIn } = await import('../login/sign-in.ts')
      await signIn(apiOf(url), flags)
    })

export const logout = (program: Command) =>
  program
    .command('logout')
    .summary('end a sign-in')
    .description(
      'Remove the tokens of a sign-in, and have the issuer revoke it. A copy of its last access token works until that expires.',
    )
    .argument(...apiArgument)
    .addHelpText('after', examples('logout https://toolplane.example.com'))
    .action(async (url: string | undefined) => {
      const { signOut } = await import('../login/sign-in.ts')
      await signOut(apiOf(url))
    })
