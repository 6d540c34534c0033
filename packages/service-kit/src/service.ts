import { lookup } from 'node:dns/promises'
import { type Logger, pino } from 'pino'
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
  stop(): Promise<void>
}

export interface Service<Running extends RunningService = RunningService> {
  name: string
  /** Keyed by environment variable. Descriptions become the settings reference. */
  settings: z.ZodObject
  /** Returns without waiting for dependencies: services start in any order, and `unready` tells the rest. */
  start(environment: Environment, runtime?: Partial<Runtime>): Promise<Running>
}

export const systemResolver: Resolver = async (host) =>
  (await lookup(host, { all: true })).map(({ address }) => address)

/** Errors of HTTP clients carry their request, headers and all, so only these fields are logged. */
const describeError = (error: unknown): unknown =>
  error instanceof Error
    ? { message: error.message, stack: error.stack, cause: error.cause && describeError(error.cause) }
    : error

export const createLogger = (level = 'info'): Logger =>
  pino({ level, serializers: { err: describeError } }, pino.destination(2))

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
