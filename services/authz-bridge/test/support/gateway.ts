import { Client, credentials } from '@grpc/grpc-js'
import {
  authorizationService,
  callUnary,
  encodeRouteContext,
  extMcpService,
  healthService,
} from '@toolplane/gateway-protocol'
import { agentContextHeaders } from '@toolplane/model'

export const secret = 'test-secret'

export const call = (name, args = {}) =>
  JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } })

export const ask = (method) => JSON.stringify({ jsonrpc: '2.0', id: 1, method })

export function signed(agent, fields = {}, key = secret) {
  const iat = Math.floor(Date.now() / 1000)
  return agentContextHeaders(key, { agent_id: agent, iat, exp: iat + 300, ...fields })
}

export const routeContext = (server, fields = {}) =>
  encodeRouteContext({
    server,
    fingerprint: 'current',
    auth: 'jwt',
    identityClaim: 'sub',
    groupsClaim: 'groups',
    agentContext: 'optional',
    agentClients: new Map(),
    ...fields,
  })

export function httpRequest(text, fields = {}) {
  const body = Buffer.from(text)
  const request = { id: '', method: 'POST', path: '/', headers: {}, context: {}, metadata: {} }
  return { ...request, size: body.length, body, ...fields }
}

/** Calls a bridge as the proxy does. */
export function gatewayOf(address) {
  const client = new Client(address, credentials.createInsecure())
  const send = (method, request) => callUnary(client, method, request, 60_000)
  const screen = (method, result, authz) =>
    send(extMcpService.checkResponse, {
      serviceNames: [],
      method,
      metadata: { authz },
      result: Buffer.from(result),
    })
  return {
    check: (request) => send(authorizationService.check, request),
    checkBytes: (bytes) => send({ ...authorizationService.check, requestSerialize: () => bytes }, {}),
    screen,
    trim: (result, authz) => screen('tools/list', result, authz),
    health: () => send(healthService.check, { service: '' }),
    stop: () => client.close(),
  }
}
