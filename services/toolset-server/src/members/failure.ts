import { ProtocolErrorCode } from '@modelcontextprotocol/server'
import { attempt } from 'es-toolkit'
import { fieldsOf } from '../protocol/json-text.ts'

interface ErrorBody {
  code?: unknown
  message?: unknown
  data?: { reason?: unknown; decisionId?: unknown; requestable?: unknown; url?: unknown }
}

/** A request to a route that brought no answer of the upstream's: a refusal, an HTTP error or a lost connection. */
export class Failure extends Error {
  /** 0 where there was none. */
  readonly status: number
  readonly error: ErrorBody

  constructor(message: string, status = 0, error: ErrorBody = {}) {
    super(message)
    this.status = status
    this.error = error
  }

  /** The bridge's reason, if this is its refusal. */
  get reason(): string | undefined {
    const reason = this.error.data?.reason
    return typeof reason === 'string' ? reason : undefined
  }

  /** The caller may ask for it, so the route is no secret from them. */
  get isRequestable(): boolean {
    return this.error.data?.requestable === true
  }

  /** The gateway says this of a hidden tool, as a server does of one that it lacks. */
  get isInvalid(): boolean {
    return this.error.code === ProtocolErrorCode.InvalidParams
  }

  /** Whether the request itself was turned down, as it is by a server of another revision or in a lost session. */
  get isRejection(): boolean {
    return this.reason
      ? this.reason === 'unknown_session'
      : [200, 400, 404, 405, 406, 410, 422].includes(this.status)
  }
}

/** The Toolset has accepted the caller's token by now, so a 401 from a route is its upstream's. */
const credentialAdvice =
  'Its server wants a credential, or refuses the one that it was sent. Ask an administrator to run `toolplane doctor` on its route.'

/** Of the body, only a JSON-RPC error is shown. Anything else may be an upstream's error page. */
export function failureOf(serverId: string, status: number, body: string): Failure {
  const [, parsed] = attempt(() => JSON.parse(body))
  const error: ErrorBody = Object(parsed?.error)
  const said = typeof error.message === 'string' ? error.message : undefined
  if (said && error.data?.decisionId) return new Failure(said, status, error)
  const message = `${serverId} failed with HTTP ${status}${said ? `: ${said}` : '.'}`
  return new Failure(status === 401 ? `${message} ${credentialAdvice}` : message, status, error)
}

export const noAnswer = (serverId: string): Failure =>
  new Failure(`${serverId} gave no answer. The request may have been carried out.`)

/** The upstream's own JSON-RPC error, which the client gets as it is. */
export class MemberError extends Error {
  constructor(readonly text: string) {
    super('the upstream answered with an error')
  }

  get code(): number {
    return Number(fieldsOf(this.text).code)
  }
}
