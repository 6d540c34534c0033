import type { ProbeAnswer } from '@toolplane/events/probes'
import type { Token } from './token.ts'

/** A failure in the probe's own words. */
export class ProbeRefusal extends Error {
  constructor(
    readonly reason: ProbeAnswer['reason'],
    message: string,
  ) {
    super(message)
  }
}

export interface Failure {
  error: unknown
  /** Of the upstream's last answer. */
  status?: number
  location?: string
  /** Whether the MCP handshake was over. */
  connected?: boolean
}

export const isRedirect = (status = 0): boolean => status >= 300 && status < 400

export const wantsCredentials = (status?: number): boolean => status === 401 || status === 403

/** Never quotes the upstream: whoever may write a route could otherwise read any page that this service reaches. */
export function describeFailure({ error, status }: Failure, token: Token | undefined): ProbeAnswer {
  if (error instanceof ProbeRefusal) return { reason: error.reason, message: error.message }
  if (wantsCredentials(status)) {
    if (token)
      return {
        reason: 'CredentialUnusable',
        message: `the upstream answered ${status} to the route's credential; see that it is still valid`,
      }
    return {
      reason: 'CredentialsRequired',
      message: `the upstream answered ${status}; its tools are learnt from callers' lists, and if those come in pages, all but the first are missing`,
    }
  }
  if (isRedirect(status))
    return {
      reason: 'UpstreamNotMcp',
      message: `the upstream redirects (${status}), and the gateway follows no redirect; give the route the final URL`,
    }
  if (status && status >= 400) return { reason: 'UpstreamNotMcp', message: `the upstream answered ${status}` }
  if (status)
    return { reason: 'UpstreamNotMcp', message: 'the upstream gave no MCP tool list within the limits' }
  let code: unknown
  for (let cause = error; cause instanceof Error; cause = cause.cause)
    code = (cause as { code?: unknown }).code ?? code
  const why = typeof code === 'string' ? code : 'no answer'
  return { reason: 'UpstreamUnreachable', message: `cannot connect to the upstream (${why})` }
}
