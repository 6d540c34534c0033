import type { Command } from 'commander'
import { parsePort } from '../arguments.ts'
import type { DevFlags } from '../run-dev.ts'
import { shutdownSignal } from '../shutdown.ts'
import { examples } from '../terminal/help.ts'
import { devForget } from './dev-forget.ts'
import { devToken } from './dev-token.ts'

export function dev(program: Command): void {
  const command = program
    .command('dev')
    .summary('run all of Toolplane on this machine')
    .description(
      'Run all of Toolplane on loopback until Ctrl-C, keeping its data for the next time. It uses DATABASE_URL, NATS_URL, OPENFGA_URL and AGENTGATEWAY_BIN where they are set, and logs from LOG_LEVEL up (default: warn).',
    )
    .option('--dir <dir>', 'where it keeps its data (default: in your user data directory)')
    .option('--port <number>', "the API's port; the gateway takes the next; 0 picks free ones", parsePort)
    .option('--no-demo', 'leave out the demo server, routes and grants')
    .option('--kubeconfig <file>', "also serve this cluster's ToolRoutes, and write their status")
    .option('--json', 'print one line of JSON when all is ready')
    .addHelpText('after', examples('dev', 'dev --dir /tmp/trial --port 0 --no-demo --json'))
    .action(async (flags: DevFlags) => {
      const shutdown = shutdownSignal()
      const { runDev } = await import('../run-dev.ts')
      await runDev(flags, shutdown)
    })
  devToken(command)
  devForget(command)
}
