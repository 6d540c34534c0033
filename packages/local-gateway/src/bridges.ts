import { randomBytes } from 'node:crypto'
import type { IncomingMessage } from 'node:http'
import type { Client, ServiceError } from '@grpc/grpc-js'
import {
  authorizationService,
  authzMetadataKey,
  bridgeClient,
  type CheckResponse,
  callerMetadataKey,
  callUnary,
  claimsMetadataKey,
  extMcpService,
  mcpErrorCodes,
  type Struct,
} from '@toolplane/gateway-protocol'
import type { ProxyExtAuthz, ProxyRoute } from '@toolplane/proxy-config'
import { omit } from 'es-toolkit'
import { Refusal, type RequestId, rpcCodes, rpcError } from './refusal.ts'
import type { ServerMessage } from './server-message.ts'
import { isList, readResult } from './shapes.ts'

const hookTimeoutMs = 10_000

// One caller's list must stay out of shared caches.
const uncached = { resultType: 'complete', ttlMs: 0, cacheScope: 'private' }

const hookCodes: Record<number, number> = {
  [mcpErrorCodes.permissionDenied]: -32001,
  [mcpErrorCodes.resourceExhausted]: -32003,
  [mcpErrorCodes.invalid]: -32600,
}

/** The two calls to the bridge that a route names. Either one refuses when it fails. */
export class Bridges {
  readonly #clients = new Map<string, Client>()

  /** Throws unless the request is allowed. */
  async authorize(
    { host, protocol, failureMode, policies }: ProxyExtAuthz,
    request: IncomingMessage,
    body: Buffer,
    claims?: Struct,
  ): Promise<CheckResponse> {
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
      Number.parseInt(policies.http.requestTimeout, 10) * 1000,
    ).catch(() => {
      throw new Refusal(failureMode.denyWithStatus, 'Authorization service unavailable', {})
    })
    if (answer.code === 0) return answer
    if (!answer.denied) throw new Refusal(403, 'external authorization failed')
    throw new Refusal(answer.denied.status, answer.denied.body, answer.denied.headers)
  }

  /** The JSON-RPC answer that the client gets for an upstream's result. */
  async screen(
    route: ProxyRoute,
    authz: Struct | undefined,
    { id, method, modern }: { id: RequestId; method: string; modern: boolean },
    { json, result }: ServerMessage,
  ): Promise<string> {
    const read = readResult(method, result)
    if (read === undefined) {
      return rpcError(id, rpcCodes.internal, `upstream returned a result incompatible with \`${method}\``)
    }
    const shown = Buffer.from(JSON.stringify(isList(method) ? { ...uncached, ...(read as object) } : read))
    try {
      const { pass, mutated, error } = await callUnary(
        this.#client(route.policies.mcpGuardrails.processors[0].host),
        extMcpService.checkResponse,
        {
          serviceNames: [route.backends[0].mcp.targets[0].name],
          method,
          metadata: { [authzMetadataKey]: authz },
          result: shown,
        },
        hookTimeoutMs,
      )
      if (error) return rpcError(id, hookCodes[error.code] ?? rpcCodes.internal, error.reason, error.data)
      if (pass && !isList(method)) return json
      const approved = pass ? shown : mutated
      if (!approved) throw new Error('no verdict')
      const given = JSON.parse(approved.toString())
      return JSON.stringify({
        jsonrpc: '2.0',
        id,
        result: modern ? given : omit(given, Object.keys(uncached)),
      })
    } catch (error) {
      const { details = 'no usable answer' } = error as Partial<ServiceError>
      return rpcError(id, rpcCodes.internal, `mcpGuardrails checkResponse failed: ${details}`)
    }
  }

  close(): void {
    for (const client of this.#clients.values()) client.close()
  }

  #client(address: string): Client {
    const client = this.#clients.get(address) ?? bridgeClient(address)
    this.#clients.set(address, client)
    return client
  }
}
