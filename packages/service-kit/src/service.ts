import { lookup } from 'node:dns/promises'
import { maskQueries } from '@toolplane/model'
import { type DestinationStream, type Logger, pino } from 'pino'
import { Registry } from 'prom-client'
import type { z } from 'zod'
import { type Environment, readSettings } from './settings.ts'

export type { Logger }

/** Gives the addresses at which an upstream may be dialled. It is asked about literal addresses too. */
export type Resolver = (host: string, port: number) => Promise<string[]>

/** What a process gives to each service that it runs. */
export interface Runtime {
  log: Logger
  metrics: Registry
  resolve: Resolver
}

export interface RunningService {
  /** Why it cannot do its work now, or nothing when it can. */
  unready(): string | undefined
  /** It is about to be stopped, and serves on until its balancer has noticed. */
  drain?(): void
  stop(): Promise<void>
}

export interface Service<Running extends RunningService = RunningService> {
  name: string
  /** Keyed by environment variable. Descriptions become the settings reference. */
  settings: z.ZodObject
  /** Returns without waiting for dependencies: services start in any order, and `unready` tells the rest. */
  start(environment: Environment, runtime?: Partial<Runtime>): Promise<Running>
}

const systemResolver: Resolver = async (host) =>
  (await lookup(host, { all: true })).map(({ address }) => address)

/** HTTP clients' errors carry their request's headers, and a failed query's message its parameters. Neither is logged. */
function describeError(error: unknown): unknown {
  if (!(error instanceof Error)) return error
  return {
    message: 'params' in error ? 'a query failed' : error.message,
    stack: error.stack?.slice(error.stack.indexOf(error.message) + error.message.length).trim(),
    cause: error.cause && describeError(error.cause),
  }
}

export const createLogger = (level = 'info', destination: DestinationStream = pino.destination(2)): Logger =>
  pino({ level, serializers: { err: describeError }, hooks: { streamWrite: maskQueries } }, destination)

export function defineService<Settings extends z.ZodObject, Running extends RunningService>(
  name: string,
  settings: Settings,
  start: (settings: z.output<Settings>, runtime: Runtime) => Promise<Running>,
): Service<Running> {
  return {
    name,
    settings,
    start: async (
      environment,
      { log = createLogger(), metrics = new Registry(), resolve = systemResolver } = {},
    ) => start(readSettings(settings, environment), { log: log.child({ service: name }), metrics, resolve }),
  }
}
