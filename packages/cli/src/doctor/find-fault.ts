import { SdkHttpError } from '@modelcontextprotocol/client'
import type { HealthCheck } from '@toolplane/api'
import { failed, serverRemedies } from '@toolplane/api/health-checks'
import { unredirected } from '@toolplane/client/unredirected'
import { isRefusal, type RpcError, readError } from '../gateway/refusal.ts'

export const patienceMs = 12_000

export const tokenRemedy =
  "Give a current token, of the gateway's issuer and audience, with --token or TOOLPLANE_GATEWAY_TOKEN; in dev use --as."

const staleRemedy = 'See that the config publisher and the gateway agent run, and that the route is Ready.'

export const cut = (text: string) => text.trim().slice(0, 200)

/** The hop that a refusal by the bridge points at. */
function bridgeFault(error: RpcError | Error): HealthCheck | undefined {
  if (!isRefusal(error)) return undefined
  const detail = String(error.message)
  switch (error.data?.reason) {
    case 'invalid_token':
      return failed('token', detail, "Get a token for the gateway's audience, or for this route's URL.")
    case 'no_identity':
      return failed(
        'token',
        detail,
        "Use a token that has the claim named by the GatewayPolicy's auth.identityClaim.",
      )
    case 'unknown_route':
    case 'stale_config':
      return failed('gateway', detail, staleRemedy)
    case 'pins_unavailable':
      return failed('bridge', detail, 'Start the tuple syncer and NATS, so that the bridge gets its lease.')
    case 'check_failed':
      return failed('OpenFGA', detail, serverRemedies.openfga)
    case 'account_not_linked':
      return failed('access', detail, '`toolplane link` links your account.')
    case 'blocked':
      return failed('access', detail, '`toolplane unblock` lifts a Block.')
    default:
      return failed(
        'access',
        detail,
        '`toolplane grant` gives access, and `toolplane explain` says what is missing.',
      )
  }
}

function upstreamFault(error: Error): HealthCheck {
  const status = error instanceof SdkHttpError ? error.status : undefined
  const said = error instanceof SdkHttpError ? String(error.data.text ?? '') : error.message
  const detail = cut(`${status ?? ''} ${readError(said).message ?? said}`)
  if (status === 401 || status === 403)
    return failed(
      'upstream',
      `refuses the gateway: ${detail}`,
      'Set upstreamAuth in the RoutePolicy, or renew its credential.',
    )
  return failed(
    'upstream',
    detail,
    "See that the MCP server runs at the route's URL, and that the gateway can reach it.",
  )
}

export const tokenFault = (detail: string, { authorization }: Record<string, string>): HealthCheck =>
  failed('token', authorization ? detail : 'none was given, and the gateway needs one', tokenRemedy)

export const unreachable = (url: string, { cause, message }: Error): HealthCheck =>
  failed(
    'gateway',
    `cannot reach ${new URL(url).origin}: ${cause instanceof Error ? cause.message : message}`,
    "Start the proxy. A cluster's Service is out of reach from outside it: give the public URL with --url.",
  )

/**
 * A gateway relays an upstream's 401, 403 and 404, which look like its own. So this sends a body that the
 * bridge always refuses: if that refusal comes back, the fault lies further on.
 */
export async function findFault(
  error: Error,
  url: string,
  headers: Record<string, string>,
): Promise<HealthCheck> {
  const named = bridgeFault(error instanceof SdkHttpError ? readError(String(error.data.text ?? '')) : error)
  if (named) return named
  try {
    const response = await unredirected(fetch)(url, {
      method: 'POST',
      headers: { ...headers, 'content-type': 'application/json' },
      body: '{}',
      signal: AbortSignal.timeout(patienceMs),
    })
    const { status } = response
    const text = await response.text()
    if (readError(text).data?.reason === 'unreadable_request') return upstreamFault(error)
    if (status === 401) return tokenFault(cut(text), headers)
    if (status !== 403) return failed('gateway', `answers ${status}: ${cut(text)}`, staleRemedy)
    const remedy =
      "Start `toolplane serve authz-bridge`, or correct the gateway agent's TOOLPLANE_BRIDGE_ADDRESS."
    return bridgeFault(readError(text)) ?? failed('bridge', 'does not answer the gateway', remedy)
  } catch (failure) {
    return unreachable(url, failure as Error)
  }
}
