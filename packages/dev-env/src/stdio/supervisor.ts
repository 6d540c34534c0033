import { watch } from 'node:fs'
import { mkdir, stat } from 'node:fs/promises'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Client, WriteOptions } from '@toolplane/client'
import { limits, type World } from '@toolplane/model'
import { startWorker } from '@toolplane/service-kit'
import { type Adapter, hasBearer, readExchange, refuse } from '@toolplane/stdio/http'
import { startSharedProcess } from '@toolplane/stdio/shared-process'
import type { BootContext } from '../boot/context.ts'
import type { Gateways } from '../boot/gateways.ts'
import { serveHttp } from '../serve-http.ts'
import { readState, writeState } from '../state-file.ts'
import { repoint, upstreamOf } from './command-route.ts'
import {
  commandFile,
  commandIdIn,
  commandIds,
  commandPath,
  commandsDirectory,
  listenerFile,
  readListener,
  renewCommandToken,
  resultFile,
  type StartResult,
  type StdioCommand,
} from './registry.ts'

/** How long a new command waits for the route that `add` writes once it has started. */
const routeWithinMs = (limits.stdioStartSeconds + 60) * 1000

interface Supervised {
  command: StdioCommand
  token: string
  /** Until then it may have no route. */
  graceUntil: number
  process?: Adapter
}

/** Runs each command in the dev directory while its route leads to it. The rest are kept, since a rollback may want them. */
export async function superviseCommands({ dir, log, ports, teardown }: BootContext) {
  const commands = new Map<string, Supervised>()
  let following: { gateways: Gateways; api: Client } | undefined

  const routedUrl = (id: string, { command }: Supervised, world = following?.gateways.world()) => {
    const url = world && upstreamOf(world, command)
    return commandIdIn(url) === id ? url : undefined
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { origin } = request.headers
    const id = commandIdIn(request.url) ?? ''
    const found = commands.get(id)
    if (!found || !hasBearer(request, found.token)) return response.writeHead(403).end()
    // The gateway may hear of a restored route first.
    if (!found.process) await following?.gateways.catchUp()
    // A page that rebinds its name to loopback could otherwise come through a gateway that asks for no token.
    const listed = following?.gateways.world().route(found.command.route)?.served?.gateway.access.corsOrigins
    if (origin && !listed?.includes(origin)) return response.writeHead(403).end()
    if (!found.process && commands.has(id) && routedUrl(id, found)) start(id, found)
    const exchange = await readExchange(request, response)
    return exchange && (found.process?.serve(exchange) ?? refuse(exchange, 503, 'the command is not running'))
  }

  async function adopt(id: string, isNew: boolean): Promise<void> {
    const command = await readState<StdioCommand>(commandFile(dir, id)).catch((err) => log.warn(err.message))
    if (!command) return
    const graceUntil = isNew ? (await stat(commandFile(dir, id))).mtimeMs + routeWithinMs : 0
    commands.set(id, { command, graceUntil, token: await renewCommandToken(dir, id) })
  }

  function start(id: string, supervised: Supervised): void {
    const process = startSharedProcess({ command: supervised.command, report: (text) => log.warn(text) })
    supervised.process = process
    const tell = async (result: StartResult) => {
      if (!commands.has(id) || supervised.process !== process) return
      if (supervised.graceUntil) await writeState(resultFile(dir, id), result)
      else if (result.error) log.warn(result.error)
    }
    process.started
      .then(
        () => tell({ url: listener.url + commandPath(id) }),
        ({ message: error }) => tell({ error }),
      )
      .catch((err) => log.warn({ err }, 'cannot tell add how its command started'))
  }

  /** Routes that an earlier run wrote, or that a rollback brought back from one. */
  const repointAll = (api: Client, options?: WriteOptions) =>
    Promise.all(
      Array.from(commands, ([id, supervised]) => {
        const [url, current] = [routedUrl(id, supervised), listener.url + commandPath(id)]
        return url && url !== current && repoint(api, supervised.command.route, current, options)
      }),
    )

  async function reconcile(): Promise<void> {
    if (!following) return
    const ids = await commandIds(dir)
    for (const id of ids) if (!commands.has(id)) await adopt(id, true)
    for (const [id, supervised] of commands) {
      const { process } = supervised
      const routed = routedUrl(id, supervised)
      if (!ids.includes(id)) commands.delete(id)
      if (!commands.has(id) || (!routed && Date.now() > supervised.graceUntil)) {
        supervised.process = undefined
        await process?.stop()
      } else if (!process) {
        start(id, supervised)
      }
    }
    await repointAll(following.api)
  }

  await mkdir(commandsDirectory(dir), { recursive: true, mode: 0o700 })
  // Tokens are renewed before any gateway starts, since the last run's port may be another program's by now.
  for (const id of await commandIds(dir)) await adopt(id, false)
  const port = await ports.take('commands', (await readListener(dir))?.port)
  const listener = teardown.keep(await serveHttp(handle, port))
  await writeState(listenerFile(dir), { url: listener.url, port })
  teardown.add(() => {
    const all = [...commands.values()]
    commands.clear()
    return Promise.all(all.map(({ process }) => process?.stop()))
  })
  const worker = teardown.keep(startWorker({ task: 'run the stdio servers', log, everyMs: 500 }, reconcile))
  const watcher = watch(commandsDirectory(dir), worker.wake).on('error', () => {})
  teardown.add(() => watcher.close())

  return {
    /** A route may come and go between two passes, and its command must end with it all the same. */
    noteRevision(current: World): void {
      for (const [id, supervised] of commands) {
        if (routedUrl(id, supervised, current)) supervised.graceUntil = 0
      }
      worker.wake()
    },

    /** Nothing starts or ends before this, when the routes are known. */
    async follow(gateways: Gateways, api: Client): Promise<void> {
      following = { gateways, api }
      await repointAll(api, { wait: 'enforced' }).catch((err) =>
        log.error({ err }, 'cannot point a route at its command'),
      )
      worker.wake()
    },
  }
}
