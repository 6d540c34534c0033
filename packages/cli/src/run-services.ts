import { setTimeout as sleep } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { createLogger, type RunningService, readSettings, serveMonitoring } from '@toolplane/service-kit'
import { collectDefaultMetrics, Registry } from 'prom-client'
import { Failure } from './failure.ts'
import { processSettings } from './process-settings.ts'
import { type ServiceName, services } from './services.ts'
import { untilAborted } from './shutdown.ts'

/** A balancer goes on sending these requests until it has noticed that they are no longer ready. */
const balanced: string[] = [
  'route-service',
  'authz-bridge',
  'toolset-server',
  'token-broker',
] satisfies ServiceName[]

/**
 * Runs services in this process until it is told to end, then lets each finish its work. `companions` have no say in
 * /readyz: they need NATS, and the API must stay in its balancer without it.
 */
export async function runServices(
  names: ServiceName[],
  companions: ServiceName[],
  shutdown: AbortSignal,
): Promise<void> {
  // On a large machine V8 lets garbage grow to three times what is live before it collects. A bridge keeps more of that
  // room, since calls wait while it collects.
  setFlagsFromString(`--heap-growing-percent=${names.includes('authz-bridge') ? 100 : 30}`)
  // It also grows its space for young objects to 32 MB or more, and each pause to collect that lasts milliseconds.
  // toolset-server holds each call's objects until its upstream answers, and in less room would copy them again and again.
  if (!names.includes('toolset-server')) setFlagsFromString('--semi-space-growth-factor=1')
  const settings = readSettings(processSettings, process.env)
  const address = settings.TOOLPLANE_MONITORING_ADDRESS
  const log = createLogger(settings.LOG_LEVEL)
  const metrics = new Registry()
  collectDefaultMetrics({ register: metrics })
  const running = new Map<string, RunningService>()
  let monitoring: Awaited<ReturnType<typeof serveMonitoring>> | undefined
  try {
    for (const name of new Set([...names, ...companions])) {
      const service = await services[name]()
      const started = await service.start(process.env, { log, metrics }).catch((error: Error) => {
        throw new Failure([`${name} cannot start`, ...error.message.split('\n')])
      })
      running.set(name, companions.includes(name) ? { ...started, unready: () => undefined } : started)
    }
    monitoring = address && (await serveMonitoring(address, metrics, running))
    log.info({ services: [...running.keys()], monitoring: monitoring?.address }, 'started')
    await untilAborted(shutdown)
    log.info('draining')
  } finally {
    const drainMs = monitoring ? settings.TOOLPLANE_DRAIN_SECONDS * 1000 : 0
    const stopping = [...running].map(async ([name, service]) => {
      service.drain?.()
      if (balanced.includes(name)) await sleep(drainMs)
      await service.stop()
    })
    for (const name of running.keys())
      running.set(name, { unready: () => 'is stopping', stop: async () => {} })
    await Promise.allSettled(stopping)
    await monitoring?.stop()
    await Promise.all(stopping)
  }
}
