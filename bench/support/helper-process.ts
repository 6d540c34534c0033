import { serveGrpc } from '@toolplane/authz-bridge/grpc-server'
import { type Child, startChild } from '@toolplane/dev-env/child'
import { startLocalGateway } from '@toolplane/local-gateway'
import { createLogger, setting } from '@toolplane/service-kit'

const helpers = {
  /** The floor of a decision: the bridge's own gRPC server, allowing everything. */
  'idle-bridge': (address: string) =>
    serveGrpc(setting.address.parse(address), createLogger('error'), {
      check: async () => ({ code: 0 }),
      unready: () => undefined,
      release: async () => {},
    }),
  'local-gateway': (configFile: string) => startLocalGateway({ configFile, log: createLogger('error') }),
}

/** Runs this same program again, so that the helper has a process of its own. */
export const startHelperProcess = (name: keyof typeof helpers, argument: string): Child =>
  startChild(process.execPath, [String(process.argv[1]), `--helper=${name}`], {
    env: { HELPER_ARGUMENT: argument },
  })

export const runHelperProcess = (name: string) =>
  helpers[name as keyof typeof helpers](String(process.env.HELPER_ARGUMENT))
