import { timingSafeEqual } from 'node:crypto'
import { watch } from 'node:fs'
import { mkdir, stat } from 'node:fs/promises'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Client } from '@toolplane/client'
import { shortHash, type World } from '@toolplane/model'
import { startWorker } from '@toolplane/service-kit'
import type { BootContext } from '../boot/context.ts'
import { serveHttp } from '../serve-http.ts'
import { readState, writeState } from '../state-file.ts'
import { repoint, upstreamOf } from './command-route.ts'
import {
  commandFile,
  commandIdIn,
  commandIds,
  commandPath,
  commandsDirectory,
  forgetCommand,
  renewCommandToken,
  resultFile,
  type StartResult,
  type StdioCommand,
} from './registry.ts'
import { serveClient } from './serve-client.ts'
import { type StdioProcess, startStdioProcess, startWithinMs } from './stdio-process.ts'

const restartAfterMs = 2000
/** How long a new command waits for the route that `add` writes once it has started. */
const routeWithinMs = startWithinMs + 60_000

interface Supervised {
  command: StdioCommand
  token: string
  /** Until then it may have no route. */
  graceUntil: number
  process?: StdioProcess
  startedAt: number
}

const sameText = (a: string, b: string): boolean =>
  timingSafeEqual(Buffer.from(shortHash(a)), Buffer.from(shortHash(b)))

/** Runs the commands in the dev directory, each for as long as its route leads to it. */
export async function superviseCommands({ dir, log, ports, teardown }: BootContext) {
  const commands = new Map<string, Supervised>()
  let world: (() => World) | undefined

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const { authorization = '', origin } = request.headers
    const found = commands.get(commandIdIn(request.url) ?? '')
    if (!found || !sameText(authorization, `Bearer ${found.token}`)) return response.writeHead(403).end()
    // A page that rebinds its name to loopback could otherwise come through a gateway that asks for no token.
    const listed = world?.().route(found.command.route)?.served?.gateway.access.corsOrigins
    if (origin && !listed?.includes(origin)) return response.writeHead(403).end()
    const client = await found.process?.client.catch(() => undefined)
    if (!client || found.process?.ended) return response.writeHead(503).end('the command is not running')
    return serveClient(client, request, response)
  }

  async function adopt(id: string, isNew: boolean): Promise<void> {
    const command = await readState<StdioCommand>(commandFile(dir, id)).catch((err) => log.warn(err.message))
    if (!command) return
    const graceUntil = isNew ? (await stat(commandFile(dir, id))).mtimeMs + routeWithinMs : 0
    commands.set(id, { command, graceUntil, token: await renewCommandToken(dir, id), startedAt: 0 })
  }

  function start(id: string, supervised: Supervised): void {
    supervised.process = startStdioProcess(supervised.command)
    supervised.startedAt = Date.now()
    const tell = async (result: StartResult) => {
      if (!commands.has(id)) return
      if (supervised.graceUntil) await writeState(resultFile(dir, id), result)
      else if (result.error) log.warn(result.error)
    }
    supervised.process.client
      .then(
        () => tell({ url: listener.url + commandPath(id) }),
        ({ message: error }) => tell({ error }),
      )
      .catch((err) => log.warn({ err }, 'cannot tell add how its command started'))
  }

  async function reconcile(): Promise<void> {
    if (!world) return
    const ids = await commandIds(dir)
    for (const id of ids) if (!commands.has(id)) await adopt(id, true)
    for (const [id, supervised] of commands) {
      const { command, process } = supervised
      const url = upstreamOf(world(), command)
      const routed = commandIdIn(url) === id
      if (!ids.includes(id) || (!routed && Date.now() > supervised.graceUntil)) {
        commands.delete(id)
        await Promise.all([forgetCommand(dir, id), process?.stop()])
      } else if (
        !process ||
        (routed && process.ended && Date.now() - supervised.startedAt > restartAfterMs)
      ) {
        start(id, supervised)
      }
    }
  }

  await mkdir(commandsDirectory(dir), { recursive: true, mode: 0o700 })
  // Tokens are renewed before any gateway starts, since the last run's port may be another program's by now.
  for (const id of await commandIds(dir)) await adopt(id, false)
  const listener = teardown.keep(await serveHttp(handle, await ports.take('commands')))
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
        if (commandIdIn(upstreamOf(current, supervised.command)) === id) supervised.graceUntil = 0
      }
      worker.wake()
    },

    /** Nothing starts or ends before this, when the routes are known. */
    async follow(given: () => World, api: Client): Promise<void> {
      for (const [id, { command }] of commands) {
        const url = upstreamOf(given(), command)
        const current = listener.url + commandPath(id)
        if (commandIdIn(url) !== id || url === current) continue
        await repoint(api, command.route, current).catch((err) =>
          log.error({ err }, `cannot point route ${command.route} at its command`),
        )
      }
      world = given
      worker.wake()
    },
  }
}
