import { ApiError, type Client, ConnectionError, createClient, type Resource } from '@toolplane/client'
import { anonymous } from '@toolplane/model/schemaless'
import { type Command, Option } from 'commander'
import { type NamespaceFlag, namespaceOption, subjectOrUser } from '../arguments.ts'
import { type ClientFlags, type Connection, findDev, sameOrigin, withClientFlags } from '../connection.ts'
import { Failure } from '../failure.ts'
import { agentClientAt } from './agent-client.ts'

export interface CallerFlags extends ClientFlags, NamespaceFlag {
  as?: string
  group?: string[]
  agent?: string
  token?: string
}

/** Adds the options of every command that goes through a gateway. */
export const withCallerFlags = (command: Command): Command =>
  withClientFlags(
    command
      .option('--as <subject>', 'act as this subject, with a token from the running dev', subjectOrUser)
      .option('--group <name...>', 'with --as: the groups in the token')
      .option('--agent <id>', "with --as: through this agent, which the gateway's agentClients must list")
      .addOption(
        new Option('--token <jwt>', 'a gateway token (default: TOOLPLANE_GATEWAY_TOKEN)').conflicts('as'),
      )
      .addOption(namespaceOption()),
  )

/** A gateway that asks for agent contexts takes a local one from a person. An API that is down, or has no secret, gives none. */
async function localContextHeaders(client: Client): Promise<Record<string, string>> {
  try {
    return (await client.localContext({ signal: AbortSignal.timeout(5000) })).headers
  } catch (error) {
    if ([ApiError, ConnectionError, DOMException].some((type) => error instanceof type)) return {}
    throw error
  }
}

async function devHeaders(url: string | undefined, routeUrl: string, subject: string, flags: CallerFlags) {
  const dev = await findDev(flags.dir)
  // Each gateway of a dev has its own port on the one loopback address.
  if (
    !dev ||
    !url ||
    !sameOrigin(url, dev.api) ||
    new URL(routeUrl).hostname !== new URL(dev.gateway).hostname
  ) {
    throw new Failure('--as works only with a running dev; elsewhere give --token or TOOLPLANE_GATEWAY_TOKEN')
  }
  const { mintDevToken } = await import('@toolplane/dev-env/dev-directory')
  if (flags.agent) {
    const azp = await agentClientAt(createClient({ url, token: dev.token }), routeUrl, flags.agent)
    const token = await mintDevToken(dev.directory, subject, { groups: flags.group, claims: { azp } })
    return { authorization: `Bearer ${token}` }
  }
  const mint = (api: boolean) => mintDevToken(dev.directory, subject, { api, groups: flags.group })
  const context = await localContextHeaders(createClient({ url, token: await mint(true) }))
  return { ...context, authorization: `Bearer ${await mint(false)}` }
}

/** A cluster's own URL is out of reach from outside it. A dev's tokens stay on its own address. */
export const callerUrl = ({ status }: Pick<Resource, 'status'>, flags: CallerFlags): string | undefined =>
  (flags.as ? undefined : status.publicUrl) ?? status.url

export const gatewayToken = ({ token }: CallerFlags): string | undefined =>
  (token ?? process.env.TOOLPLANE_GATEWAY_TOKEN)?.trim().replace(/^bearer +/i, '')

/** The headers that say who is calling a route. */
export async function callerHeaders(
  connection: Connection | undefined,
  routeUrl: string,
  flags: CallerFlags,
): Promise<Record<string, string>> {
  if (flags.group && !flags.as) throw new Failure('--group needs --as')
  if (flags.agent && !flags.as?.startsWith('user:')) throw new Failure('--agent needs --as with a user')
  if (flags.as === anonymous) return {}
  if (flags.as) return devHeaders(connection?.url, routeUrl, flags.as, flags)
  const token = gatewayToken(flags)
  if (!token) return {}
  // The error that fetch has for a bad header quotes it.
  if (/[^\x21-\x7e]/.test(token)) throw new Failure('the gateway token is not a JWT')
  if (!connection) return { authorization: `Bearer ${token}` }
  if (token === connection.token) {
    throw new Failure(
      "that is the API's token, which a gateway could pass on to an upstream; give a gateway token",
    )
  }
  const { decodeJwt } = await import('jose/jwt/decode')
  const claimsOf = (jwt: string, which: string) => {
    try {
      return decodeJwt(jwt)
    } catch {
      throw new Failure(`the ${which} token is not a JWT`)
    }
  }
  // A local context is bound to the holder of the API token, and would get anyone else refused.
  // Entra gives each application another sub, and all of them the same oid.
  const [atGateway, atApi] = [claimsOf(token, 'gateway'), claimsOf(connection.token, 'API')]
  const samePerson = atGateway.sub === atApi.sub || (atApi.oid !== undefined && atGateway.oid === atApi.oid)
  return {
    ...(samePerson && (await localContextHeaders(connection.client))),
    authorization: `Bearer ${token}`,
  }
}
