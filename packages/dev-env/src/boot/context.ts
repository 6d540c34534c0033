import type { Environment, Logger, Resolver, RunningService, Service } from '@toolplane/service-kit'
import { Registry } from 'prom-client'
import { Part } from './part.ts'
import type { PortBook } from './port-book.ts'
import type { Teardown } from './teardown.ts'

/** What every step of a boot is given. */
export interface BootContext {
  dir: string
  environment: Environment
  log: Logger
  resolve?: Resolver
  onProgress(message: string): void
  ports: PortBook
  teardown: Teardown
}

export type ServicePart<Running extends RunningService = RunningService> = Part<
  Running & { metrics: Registry }
>

/** Each start has its own metrics, since a registry refuses a name twice. */
export const servicePart = <Running extends RunningService>(
  { environment, log, resolve }: BootContext,
  service: Service<Running>,
  own: Environment = {},
): ServicePart<Running> =>
  new Part(service.name, async (overrides) => {
    const metrics = new Registry()
    const running = await service.start({ ...environment, ...own, ...overrides }, { log, metrics, resolve })
    return Object.assign(running, { metrics })
  })
