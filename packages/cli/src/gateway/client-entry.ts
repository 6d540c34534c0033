import { clientFormats, type Entry, entryName, toolsetEntryName } from '@toolplane/client/client-entries'
import { anonymous, splitKey } from '@toolplane/model/schemaless'
import { pickBy } from 'es-toolkit'
import { type Connection, findDev, sameOrigin } from '../connection.ts'
import { Failure } from '../failure.ts'
import { agentClientAt } from './agent-client.ts'
import { type Endpoint, notServed } from './endpoint.ts'

export interface EntryFlags {
  dir?: string
  as?: string
  group?: string[]
  agent?: string
  for?: number
  clientId?: string
  scope?: string
}

export const defaultSubject = 'user:alice'
const defaultLifetimeSeconds = 365 * 24 * 3600

/** A dev's issuer has no sign-in page, so its clients need a token in their config. */
async function devToken({ client, url: api }: Connection, url: string, subject: string, flags: EntryFlags) {
  const { agent, group: groups, for: lifetimeSeconds = defaultLifetimeSeconds } = flags
  const dev = await findDev(flags.dir)
  if (!dev || !sameOrigin(api, dev.api)) {
    if (flags.as || groups || agent || flags.for)
      throw new Failure('--as, --group, --agent and --for work only with a running dev')
    return undefined
  }
  const { mintDevToken } = await import('@toolplane/dev-env/dev-directory')
  const claims = agent ? { azp: await agentClientAt(client, url, agent) } : undefined
  return mintDevToken(dev.directory, subject, { groups, claims, lifetimeSeconds })
}

/** An entry for an MCP client's config, and what its user must know of it. */
export async function entryFor(
  connection: Connection,
  endpoint: Endpoint,
  flags: EntryFlags,
): Promise<{ entry: Entry; notes: string[] }> {
  const { kind, key, status } = endpoint
  const url = status.publicUrl ?? status.url
  if (!url) throw notServed(endpoint)
  const { as: subject = defaultSubject, agent } = flags
  if (agent && !subject.startsWith('user:')) throw new Failure('--agent needs --as with a user')
  const name =
    kind === 'Toolset' ? toolsetEntryName(key, status) : entryName(status.serverId ?? splitKey(key).name)
  const entry = { name, url }
  if (subject === anonymous) return { entry, notes: [] }
  const own = pickBy({ clientId: flags.clientId, scopes: flags.scope?.match(/\S+/g) ?? undefined }, Boolean)
  const signsIn = Object.keys(own).length > 0
  // A dev's own issuer has no sign-in, so a gateway that names one would refuse its tokens.
  const needsNoToken = signsIn || (status.signIn && !(flags.as || flags.group || agent || flags.for))
  const token = needsNoToken ? undefined : await devToken(connection, status.url ?? url, subject, flags)
  if (token) {
    const holder = agent ? `agent ${agent}, acting for ${subject}` : subject
    return {
      entry: { ...entry, headers: { Authorization: `Bearer ${token}` } },
      notes: [`This holds a token for ${holder}. Keep it out of version control.`],
    }
  }
  const noSignIn =
    'The gateway has no publicUrl, so a client cannot find where to sign in. Give it a bearer token.'
  const signIn = signsIn ? { ...status.signIn, ...own } : status.signIn
  return { entry: { ...entry, signIn }, notes: status.publicUrl ? [] : [noSignIn] }
}

/** For `dev` to print: the entry of the Toolset at /mcp. */
export async function oneEntryLines(
  connection: Connection,
  toolset: Endpoint,
  { dir }: Pick<EntryFlags, 'dir'>,
) {
  const { entry, notes } = await entryFor(connection, toolset, { dir })
  const { file, text } = clientFormats['claude-code']
  return [
    `One entry gives a client every tool that its user is granted. For Claude Code's ${file}:`,
    `  ${JSON.stringify(JSON.parse(text(entry)))}`,
    ...notes,
    '`toolplane connect --client NAME` prints it for another client.',
  ]
}
