import { promisify } from 'node:util'
import { type handleUnaryCall, Server, status } from '@grpc/grpc-js'
import {
  authorizationService,
  type CheckRequest,
  type CheckResponse,
  extMcpService,
  healthService,
  type McpResponse,
  type McpResponseResult,
} from '@toolplane/gateway-protocol'
import { limits } from '@toolplane/model'
import {
  type Address,
  formatAddress,
  type Logger,
  type RunningService,
  setting,
} from '@toolplane/service-kit'
import pTimeout from 'p-timeout'
import { listenFor } from './grpc-listener.ts'

export const grpcSettings = {
  EXT_AUTHZ_GRPC_BIND: setting.address
    .prefault('0.0.0.0:9100')
    .describe('Where gateways reach it. It believes what they say, so let no one else.'),
}

export interface Hooks {
  check(request: CheckRequest): Promise<CheckResponse>
  trimList?(response: McpResponse): Promise<McpResponseResult>
  unready(): string | undefined
  /** Frees what the others use, once calls in flight have ended or the port could not be opened. */
  release(): Promise<void>
}

export interface RunningBridge extends RunningService {
  /** `host:port` */
  address: string
  /** Whether it decides from the index and the cache. */
  leased(): boolean
}

const drainMs = 5000

export async function serveGrpc(
  bind: Address,
  log: Logger,
  hooks: Hooks,
): Promise<Omit<RunningBridge, 'leased'>> {
  // The gateway turns a gRPC error into a refusal, whereas it would take an empty answer for an allow.
  const unary =
    <Request, Response>(
      handle: (request: Request) => Promise<Response>,
    ): handleUnaryCall<Request, Response> =>
    ({ request }, respond) =>
      handle(request).then(
        (response) => respond(null, response),
        (err) => {
          log.error({ err }, 'could not answer the gateway')
          respond({ code: status.INTERNAL, details: 'the bridge failed' })
        },
      )

  const server = new Server({
    'grpc.max_receive_message_length': limits.probeBytes,
    'grpc.enable_channelz': 0,
  })
  server.addService(authorizationService, { check: unary(hooks.check) })
  if (hooks.trimList) server.addService(extMcpService, { checkResponse: unary(hooks.trimList) })
  server.addService(healthService, { check: unary(async () => ({ serving: !hooks.unready() })) })
  const { port, leave } = await listenFor(server, bind).catch(async (error) => {
    await hooks.release()
    throw error
  })
  return {
    address: formatAddress({ host: bind.host, port }),
    unready: hooks.unready,
    async stop() {
      await leave()
      const drained = promisify(server.tryShutdown.bind(server))()
      await pTimeout(drained, { milliseconds: drainMs, fallback: () => server.forceShutdown() })
      await hooks.release()
    },
  }
}
