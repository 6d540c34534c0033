import { ProtocolError, SdkError, SdkHttpError } from '@modelcontextprotocol/client'
import { upstreamRemedies } from '@toolplane/api/health-checks'
import { findFault } from '../doctor/find-fault.ts'
import { Failure } from '../failure.ts'
import type { Endpoint } from './endpoint.ts'
import { gatewayRefusal, isRefusal, readError } from './refusal.ts'

/** What the route's last probe found, if that would fail a caller too. */
function knownFault({ status }: Endpoint): string | undefined {
  const { reason = '', message } = status.conditions.find(({ type }) => type === 'Catalogued') ?? {}
  return Object.hasOwn(upstreamRemedies, reason) ? `${message} (${reason})` : undefined
}

/** Gives the error to show for one of the MCP client's, naming the gateway or the upstream. */
export async function explainFailure(
  error: unknown,
  route: Endpoint,
  url: string,
  headers: Record<string, string>,
) {
  if (error instanceof TypeError && error.cause instanceof Error)
    return new Failure(`cannot reach the gateway at ${url}: ${error.cause.message}`)
  if (isRefusal(error)) return gatewayRefusal(200, '', error)
  const known = knownFault(route)
  if (!(error instanceof SdkHttpError))
    return known && (error instanceof ProtocolError || error instanceof SdkError)
      ? new Failure([error.message, known])
      : error
  const [{ status }, text] = [error, String(error.data.text ?? '')]
  if (isRefusal(readError(text))) return gatewayRefusal(status, text)
  if (status === 401 || status === 403) {
    const { name, detail, remedy = '' } = await findFault(error, url, headers)
    if (name === 'upstream') return new Failure([`the upstream ${detail}`, remedy], 'denied')
  } else if (known) return new Failure([`the gateway answered ${status}`, known])
  else if (status === 404 || status === 405) {
    const { name, detail, remedy = '' } = await findFault(error, url, headers)
    if (name === 'upstream') return new Failure([`the upstream answered ${detail}`, remedy])
  }
  return gatewayRefusal(status, text)
}
