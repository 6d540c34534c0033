import { type ListedServer, maskKeys } from '@toolplane/importers'
import { shortHash } from '@toolplane/model/hash'
import { keyOf, maskedValue } from '@toolplane/model/schemaless'
import { type Connection, connect, devDirectoryOf, findDev, sameOrigin } from '../connection.ts'
import { asFailure, Failure } from '../failure.ts'
import { whyNotReady } from '../readiness.ts'
import { confirmed } from '../terminal/confirm.ts'
import { suggestion } from '../terminal/help.ts'
import { print, printData, warn } from '../terminal/output.ts'
import { addRoute } from '../upstreams/add-route.ts'
import { fillCatalog } from '../upstreams/fill-catalog.ts'
import type { WriteFlags } from '../writing.ts'
import { describeServer } from './describe-server.ts'
import { type PlacementFlags, placementOf } from './placement.ts'

export interface AddServersFlags extends PlacementFlags, WriteFlags {
  confirm?: string
  replace?: boolean
}

function obstacle(
  { problem, remote, command, missing }: ListedServer,
  devGateway?: string,
): string | undefined {
  if (problem) return problem
  if (!devGateway && (command || remote?.key))
    return 'only a dev on this machine takes keys and commands; without --add, import says what to do elsewhere'
  if (remote && devGateway && sameOrigin(remote.url, devGateway))
    return 'it is a route of this gateway already'
  return missing.length > 0 ? `set ${missing.join(', ')}, and import again` : undefined
}

/** The file may be anyone's. It could run a program, or send this machine's secrets to a host of its choosing. */
async function requireConsent(list: string[], { confirm }: AddServersFlags): Promise<void> {
  // The code comes from the list, so it agrees to nothing that has not been shown.
  const code = shortHash(JSON.stringify(list)).slice(0, 12)
  if (confirm === code) return
  if (confirm === undefined && (await confirmed('Commands run as you, with no sandbox. Add all of this?')))
    return
  throw new Failure([
    confirm === undefined
      ? 'nothing was added or run'
      : 'the code is not that of this list, so nothing was added or run',
    `To add what is listed, repeat the command with --confirm ${code}`,
  ])
}

/** Values as short as `true` or `8080` are no keys, and would blot out other text. */
const shortestKey = 6

/** A command that fails may print what it was given. */
function withoutKeys(text: string, { command }: ListedServer): string {
  const hiddenWords = command?.words.filter((word, index) => word !== command.shown.words[index]) ?? []
  const values = [
    ...Object.values(command?.env ?? {}),
    ...hiddenWords.flatMap((word) => [word, ...word.split('=')]),
  ]
  const long = values.flatMap((value) => value.split('\n')).filter((value) => value.length >= shortestKey)
  return maskKeys(long.reduce((rest, value) => rest.replaceAll(value, maskedValue), text))
}

async function addServer(connection: Connection, server: ListedServer, flags: AddServersFlags) {
  const { name, remote, command, allow, deny } = server
  const named = { namespace: placementOf(flags).namespace, name }
  const target = command ?? { url: remote?.url ?? '', key: remote?.key }
  const added = await addRoute(connection, named, target, {
    ...flags,
    allow,
    deny,
    transport: remote?.transport,
  })
  const problem = flags.wait && whyNotReady(added)
  if (problem) throw new Failure(`its route is stored, but not served: ${problem}`)
  if (!flags.wait) return { route: added, lines: [`Route ${keyOf(named)} is stored.`] }
  const { route, lines } = await fillCatalog(connection.client, added, flags)
  return { route, lines: [`Route ${keyOf(named)} is served at ${route.status.url}`, ...lines] }
}

/** Adds each server as `add` would. One that fails does not stop the others. */
export async function addServers(listed: ListedServer[], flags: AddServersFlags): Promise<void> {
  const connection = await connect(flags)
  const dir = await devDirectoryOf(connection, flags)
  const devGateway = dir && (await findDev(dir))?.gateway
  const servers = listed.map((server) => ({ ...server, problem: obstacle(server, devGateway) }))
  const usable = servers.filter(({ problem }) => !problem)
  const list = servers.flatMap(describeServer)
  warn(list)
  if (usable.length === 0) throw new Failure('there is nothing to import')
  if (usable.some(({ command, envFile, reads }) => command || envFile || reads.length > 0))
    await requireConsent(list, flags)

  const routes = []
  for (const server of usable) {
    try {
      const { route, lines } = await addServer(connection, server, flags)
      routes.push(route)
      if (!flags.output) print(lines)
    } catch (error) {
      warn(`error: ${server.name}: ${withoutKeys(asFailure(error).message, server)}`.split('\n'))
    }
  }
  const [first] = routes
  if (flags.output) await printData({ items: routes }, flags.output)
  else if (first) {
    const key = keyOf({ namespace: placementOf(flags).namespace, name: first.metadata.name })
    print([
      'Only those who are granted a route can use it. Next:',
      suggestion(['grant', 'user:alice', key], flags),
    ])
  }
  if (routes.length < servers.length)
    throw new Failure(`${servers.length - routes.length} of ${servers.length} servers were not imported`)
}
