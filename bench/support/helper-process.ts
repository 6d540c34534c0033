import { Server, ServerCredentials, type sendUnaryData } from '@grpc/grpc-js'
import { type Child, startChild } from '@toolplane/dev-env/child'
import { authorizationService, type CheckResponse } from '@toolplane/gateway-protocol'
import { startLocalGateway } from '@toolplane/local-gateway'
import { createLogger } from '@toolplane/service-kit'

const helpers = {
  /** The floor of a decision: the same gRPC library, allowing everything. */
  'idle-bridge'(address: string) {
    const server = new Server({ 'grpc.enable_channelz': 0 })
    server.addService(authorizationService, {
      check: (_: unknown, respond: sendUnaryData<CheckResponse>) => respond(null, { code: 0 }),
    })
    server.bindAsync(address, ServerCredentials.createInsecure(), () => {})
  },
  'local-gateway': (configFile: string) => startLocalGateway({ configFile, log: createLogger('error') }),
}

/** Runs this same program again, so that the helper has a process of its own. */
export const startHelperProcess = (name: keyof typeof helpers, argument: string): Child =>
  startChild(process.execPath, [String(process.argv[1]), `--helper=${name}`], {
    env: { HELPER_ARGUMENT: argument },
  })

export const runHelperProcess = (name: string) =>
  helpers[name as keyof typeof helpers](String(process.env.HELPER_ARGUMENT))
