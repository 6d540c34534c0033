import { Argument, type Command } from 'commander'
import { type ServiceName, services } from '../services.ts'
import { shutdownSignal } from '../shutdown.ts'
import { examples } from '../terminal/help.ts'

export const serve = (program: Command) =>
  program
    .command('serve')
    .summary('run services in production')
    .description(
      'Run one or more services in this process, with settings from the environment. Logs are JSON on standard error, from LOG_LEVEL up. TOOLPLANE_MONITORING_ADDRESS (host:port) turns on /healthz, /readyz and /metrics. SIGTERM ends it once the work under way is done.',
    )
    .addArgument(new Argument('<service...>', 'what to run').choices(Object.keys(services)))
    .addHelpText('after', examples('serve route-service tuple-syncer config-publisher', 'serve authz-bridge'))
    .action(async (names: ServiceName[]) => {
      const shutdown = shutdownSignal()
      const { runServices } = await import('../run-services.ts')
      await runServices(names, shutdown)
    })
