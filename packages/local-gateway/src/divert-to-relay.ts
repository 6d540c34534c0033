import type { IncomingMessage, ServerResponse } from 'node:http'
import { listenMethod, sessionHeader } from '@toolplane/gateway-protocol'
import { relayHeader } from '@toolplane/model'
import { fromLiteral, type ProxyConfig, type ProxyRoute, relayAddressOf } from '@toolplane/proxy-config'
import { setting } from '@toolplane/service-kit'
import { passOn } from './plain-backend.ts'

/** Says whether it has answered the request. */
export type DivertToRelay = (
  request: IncomingMessage,
  response: ServerResponse,
  route?: ProxyRoute,
) => Promise<boolean>

/** Does what the config's `toRelay` expression and its routes to the relay do in agentgateway. */
export function relayDiverter(file: ProxyConfig): DivertToRelay | undefined {
  const literal = file.binds[0].listeners[0].policies?.transformations?.request.metadata.relayToken
  if (!literal) return undefined
  const [token, address] = [fromLiteral(literal), setting.address.parse(relayAddressOf(file))]
  return async (request, response, route) => {
    const { method, headers } = request
    const opensStream = method === 'GET' ? sessionHeader in headers : headers['mcp-method'] === listenMethod
    if (!(opensStream || route?.matches[0]?.headers) || headers[relayHeader] === token) return false
    await passOn(request, response, address)
    return true
  }
}
