import type { IncomingMessage, OutgoingHttpHeaders, ServerResponse } from 'node:http'
import { pipeline } from 'node:stream/promises'
import { type ProxyConfig, toolsetsRouteOf } from '@toolplane/proxy-config'
import { type Address, setting } from '@toolplane/service-kit'
import { forward } from '@toolplane/service-kit/forward'

/** As agentgateway does for a plain HTTP backend. */
export async function passOn(
  request: IncomingMessage,
  response: ServerResponse,
  address: Address,
  headers?: OutgoingHttpHeaders,
  challenge?: string,
): Promise<void> {
  try {
    const answer = await forward(request, response, address, headers)
    if (challenge && answer.statusCode === 401) answer.headers['www-authenticate'] = challenge
    response.writeHead(answer.statusCode ?? 502, answer.headers).flushHeaders()
    await pipeline(answer, response)
  } catch {
    if (!response.headersSent) response.writeHead(503).end('upstream call failed')
  }
}

/** Says whether it has answered the request. `challenge` replaces that of a 401. */
export type ServeToolsets = (
  request: IncomingMessage,
  response: ServerResponse,
  challenge: string,
) => Promise<boolean>

export function toolsetsBackend(file: ProxyConfig): ServeToolsets | undefined {
  const route = toolsetsRouteOf(file)
  if (!route) return undefined
  const address = setting.address.parse(route.backends[0].host)
  return async (request, response, challenge) => {
    const [asked] = String(request.url).split('?', 1)
    const matched = route.matches.some(({ path }) =>
      'exact' in path ? asked === path.exact : `${asked}/`.startsWith(`${path.pathPrefix}/`),
    )
    if (matched) await passOn(request, response, address, route.policies.requestHeaderModifier.set, challenge)
    return matched
  }
}
