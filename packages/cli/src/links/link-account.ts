import { setTimeout as sleep } from 'node:timers/promises'
import type { AccountLink, Client } from '@toolplane/client'
import { limits } from '@toolplane/model/schemaless'
import { Failure } from '../failure.ts'
import { warn } from '../terminal/output.ts'

const pollMs = 500

/** Prints the page at which to link, and waits until that is done. `token` signs the browser in to a dev's console. */
export async function linkAccount(client: Client, route: string, token?: string): Promise<AccountLink> {
  let link = await client.links.get(route)
  if (link.state === 'linked') return link
  if (!link.url)
    throw new Failure('no one can link an account until the route service has TOOLPLANE_CONSOLE_URL')
  const { subject } = await client.whoAmI()
  warn([
    `To link the account of ${subject} at ${link.authorizationServer}, open`,
    `  ${link.url}${token ? `#token=${token}` : ''}`,
  ])
  const deadline = performance.now() + limits.linkAttemptSeconds * 1000
  while (link.state !== 'linked') {
    if (performance.now() > deadline)
      throw new Failure(`nothing was linked in ${limits.linkAttemptSeconds} s`)
    await sleep(pollMs)
    link = await client.links.get(route)
  }
  return link
}
