import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import { Client, credentials, type ServiceError } from '@grpc/grpc-js'
import {
  authorizationService,
  authzMetadataKey,
  callerMetadataKey,
  callUnary,
  claimsMetadataKey,
  extMcpService,
  mcpErrorCodes,
  type Struct,
} from '@toolplane/gateway-protocol'
import { bridgeTimeoutSeconds, type ProxyRoute } from '@toolplane/proxy-config'
import { Refusal, type RequestId, rpcCodes, rpcError } from './refusal.ts'

const hookTimeoutMs = 10_000

const hookCodes: Record<number, number> = {
  [mcpErrorCodes.permissionDenied]: -32001,
  [mcpErrorCodes.resourceExhausted]: -32003,
  [mcpErrorCodes.invalid]: -32600,
}

const channelOptions = {
  'grpc.initial_reconnect_backoff_ms': 50,
  'grpc.max_reconnect_backoff_ms': 250,
  'grpc.max_receive_message_length': -1,
  'grpc.use_local_subchannel_pool': 1,
  'grpc.enable_http_proxy': 0,
  'grpc.enable_channelz': 0,
}

/** The two calls to the bridge that a route names. Either one refuses when it fails. */
export class Bridges {
  readonly #clients = new Map<string, Client>()

  /** Throws unless the request is allowed. Gives what the bridge wants back in the list hook. */
  async authorize(
    route: ProxyRoute,
    request: IncomingMessage,
    body: Buffer,
    claims?: Struct,
  ): Promise<Struct | undefined> {
    const { host, protocol, failureMode } = route.policies.extAuthz
    const { method = '', url: path = '' } = request
    const headers: Record<string, string> = { ':method': method, ':path': path, ':scheme': 'http' }
    for (const [name, values = []] of Object.entries(request.headersDistinct)) {
      if (name === 'authorization' && claims) continue
      headers[name === 'host' ? ':authority' : name] = values.join(name === 'cookie' ? '; ' : ', ')
    }
    const metadata = {
      ...(claims && { [claimsMetadataKey]: claims }),
      ...(protocol.grpc.metadata[callerMetadataKey] && { [callerMetadataKey]: { anonymous: !claims } }),
    }
    const id = randomBytes(16).toString('hex')
    const answer = await callUnary(
      this.#client(host),
      authorizationService.check,
      { id, method, path, headers, size: body.length, body, context: protocol.grpc.context, metadata },
      bridgeTimeoutSeconds * 1000,
    ).catch(() => {
      throw new Refusal(failureMode.denyWithStatus, 'Authorization service unavailable', {})
    })
    if (answer.code === 0) return answer.metadata
    if (!answer.denied) throw new Refusal(403, 'external authorization failed')
    throw new Refusal(answer.denied.status, answer.denied.body, answer.denied.headers)
  }

  /** The JSON-RPC answer that the client gets for an upstream's tools. */
  async trimList(
    route: ProxyRoute,
    authz: Struct | undefined,
    id: RequestId,
    tools: unknown[],
    modern: boolean,
  ): Promise<string> {
    // One caller's list must stay out of shared caches. Only the first page is served, as by agentgateway.
    const list = Buffer.from(
      JSON.stringify({ resultType: 'complete', ttlMs: 0, cacheScope: 'private', tools }),
    )
    try {
      const { pass, mutated, error } = await callUnary(
        this.#client(route.policies.mcpGuardrails.processors[0].host),
        extMcpService.checkResponse,
        {
          serviceNames: [route.backends[0].mcp.targets[0].name],
          method: 'tools/list',
          metadata: { [authzMetadataKey]: authz },
          result: list,
        },
        hookTimeoutMs,
      )
      if (error) return rpcError(id, hookCodes[error.code] ?? rpcCodes.internal, error.reason)
      const approved = pass ? list : mutated
      if (!approved) throw new Error('no verdict')
      const result = JSON.parse(approved.toString())
      return JSON.stringify({ jsonrpc: '2.0', id, result: modern ? result : { tools: result.tools } })
    } catch (error) {
      const { details = 'no usable answer' } = error as Partial<ServiceError>
      return rpcError(id, rpcCodes.internal, `mcpGuardrails checkResponse failed: ${details}`)
    }
  }

  close(): void {
    for (const client of this.#clients.values()) client.close()
  }

  #client(address: string): Client {
    const client =
      this.#clients.get(address) ?? new Client(address, credentials.createInsecure(), channelOptions)
    this.#clients.set(address, client)
    return client
  }
}
