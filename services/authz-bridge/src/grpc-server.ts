import { type handleUnaryCall, type MethodDefinition, Server, status } from '@grpc/grpc-js'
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
import { formatAddress, type Logger, type RunningService, setting } from '@toolplane/service-kit'
import { identity } from 'es-toolkit'
import { z } from 'zod'
import { listenFor } from './grpc-listener.ts'

export const grpcSettings = {
  EXT_AUTHZ_GRPC_BIND: setting.address
    .prefault('0.0.0.0:9100')
    .describe('Where the bridge listens. It believes what it is told, so let only gateways reach it.'),
  TOOLPLANE_CONNECTION_AGE_SECONDS: z.coerce
    .number()
    .min(0)
    .max(86_400)
    .default(1800)
    .describe("How long a gateway's connection lasts, so that added bridges get load. 0 sets no limit."),
}

export interface Hooks {
  check(request: CheckRequest): Promise<CheckResponse>
  checkResult?(response: McpResponse): Promise<McpResponseResult>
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

export async function serveGrpc(
  {
    EXT_AUTHZ_GRPC_BIND: bind,
    TOOLPLANE_CONNECTION_AGE_SECONDS: ageSeconds,
  }: z.output<z.ZodObject<typeof grpcSettings>>,
  log: Logger,
  hooks: Hooks,
): Promise<Omit<RunningBridge, 'leased'>> {
  const server = new Server({
    'grpc.max_receive_message_length': limits.mcpResultBytes,
    'grpc.enable_channelz': 0,
  })
  function serve<Request, Response>(
    { path, requestDeserialize, responseSerialize }: MethodDefinition<Request, Response>,
    handle: (request: Request) => Promise<Response>,
  ): void {
    const handler: handleUnaryCall<Buffer, Response> = async ({ request }, respond) => {
      try {
        // Decoded here, since Node keeps whatever a stream holds through the next collections of young objects.
        respond(null, await handle(requestDeserialize(request)))
      } catch (err) {
        log.error({ err }, 'could not answer the gateway')
        // The gateway turns a gRPC error into a refusal, whereas it would take an empty answer for an allow.
        respond({ code: status.INTERNAL, details: 'the bridge failed' })
      }
    }
    server.register(path, handler, responseSerialize, identity, 'unary')
  }
  serve(authorizationService.check, hooks.check)
  if (hooks.checkResult) serve(extMcpService.checkResponse, hooks.checkResult)
  serve(healthService.check, async () => ({ serving: !hooks.unready() }))
  const { port, drain } = await listenFor(server, bind, ageSeconds * 1000).catch(async (error) => {
    await hooks.release()
    throw error
  })
  return {
    address: formatAddress({ host: bind.host, port }),
    unready: hooks.unready,
    async stop() {
      await drain()
      await hooks.release()
    },
  }
}
