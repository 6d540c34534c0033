import { type Client, createClient } from '@toolplane/client'
import { keyOf } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { locate, type NamespaceFlag, namespaceOption, subjectOrUser } from '../arguments.ts'
import { type ClientFlags, connect, findDev, sameOrigin, withClientFlags } from '../connection.ts'
import { Failure } from '../failure.ts'
import { defaultSubject } from '../gateway/client-entry.ts'
import { linkAccount } from '../links/link-account.ts'
import { examples } from '../terminal/help.ts'
import { columns, print, printData } from '../terminal/output.ts'
import { type WriteFlags, withWriteFlags, write } from '../writing.ts'

type LinkFlags = ClientFlags & NamespaceFlag & { as?: string; group?: string[] }

const asOption = () =>
  new Option('--as <subject>', `in dev: whose account (default: ${defaultSubject})`).argParser(subjectOrUser)

/** In a dev, as the person whose token `connect` gives, or as the one named. Then `token` signs the browser in. */
async function connectAsPerson(flags: LinkFlags): Promise<{ client: Client; token?: string }> {
  const { client, url, token: own } = await connect(flags)
  const dev = await findDev(flags.dir)
  if (!dev || !sameOrigin(url, dev.api)) {
    if (flags.as)
      throw new Failure('--as works only with a running dev; elsewhere each person links their own')
    return { client }
  }
  if (!flags.as && own !== dev.token) return { client, token: own }
  const { mintDevToken } = await import('@toolplane/dev-env/dev-directory')
  const token = await mintDevToken(dev.directory, flags.as ?? defaultSubject, {
    api: true,
    groups: flags.group,
  })
  return { client: createClient({ url, token }), token }
}

export const link = (program: Command) =>
  withClientFlags(
    program
      .command('link')
      .summary("link your own account at a route's upstream")
      .description(
        'Print the page at which you link your account, and wait until you have. With no route, list your accounts.',
      )
      .argument('[route]', 'NAME or NAMESPACE/NAME')
      .addOption(namespaceOption())
      .addOption(asOption())
      .option('--group <name...>', 'in dev: their groups'),
  )
    .addHelpText('after', examples('link team-a/linear', 'link'))
    .action(async (route: string | undefined, flags: LinkFlags) => {
      const { client, token } = await connectAsPerson(flags)
      if (route) {
        const linked = await linkAccount(client, keyOf(locate(route, flags)), token)
        return flags.output
          ? printData(linked, flags.output)
          : print(`The account is linked on ${linked.route}.`)
      }
      const { items } = await client.links.list()
      if (flags.output) return printData(items, flags.output)
      if (items.length === 0) return print('None of your routes uses a linked account.')
      const rows = items.map((one) => [one.route, one.authorizationServer, one.linkedAt ?? 'no'])
      print(columns([['ROUTE', 'ACCOUNT AT', 'LINKED'], ...rows]))
    })

export const unlink = (program: Command) =>
  withWriteFlags(
    program
      .command('unlink')
      .summary('unlink an account, and revoke its tokens')
      .description(
        "Unlink your account on a route. Its tokens are revoked at the upstream's server, and deleted.",
      )
      .argument('<route>', 'NAME or NAMESPACE/NAME')
      .addOption(namespaceOption())
      .addOption(asOption().conflicts('subject'))
      .option('--subject <subject>', "another person's account, which takes the editor role", subjectOrUser),
  )
    .addHelpText('after', examples('unlink team-a/linear', 'unlink team-a/linear --subject user:bob'))
    .action(async (given: string, flags: WriteFlags & LinkFlags & { subject?: string }) => {
      const { links } = (await (flags.subject ? connect(flags) : connectAsPerson(flags))).client
      const route = keyOf(locate(given, flags))
      const result = await write(flags, ({ wait, timeout, reason }) =>
        flags.subject
          ? links.removeAll(flags.subject, { route, wait, timeout, reason })
          : links.remove(route, { wait, timeout, reason }),
      )
      if (flags.output) return printData(result, flags.output)
      if (result.routes.length === 0) throw new Failure(`no account is linked on ${route}`)
      print(`The account is unlinked. Revision ${result.revision} is ${flags.wait ? 'enforced' : 'stored'}.`)
    })
