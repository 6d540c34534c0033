import { maxHeaderSize, STATUS_CODES } from 'node:http'
import type { Socket } from 'node:net'
import type { Problem } from '@toolplane/api'
import { ManifestError } from '@toolplane/manifests'
import { limits } from '@toolplane/model'
import { isDatabaseOutage } from '@toolplane/store'
import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify'

/** A refusal that the client can act on. `code` becomes the last part of the problem's `type`. */
export class ApiProblem extends Error {
  readonly problem: Problem
  retrySeconds?: number

  constructor(status: number, code: string, detail: string, more: Partial<Problem> = {}) {
    super(detail)
    this.problem = {
      type: `urn:toolplane:problem:${code}`,
      title: STATUS_CODES[status] ?? code,
      status,
      detail,
      ...more,
    }
  }

  retryAfter(seconds: number): this {
    this.retrySeconds = seconds
    return this
  }
}

export const notFound = (what: string) => new ApiProblem(404, 'not-found', `${what} does not exist`)

/** What each part of a request is called, and one of its fields. */
const requestParts = {
  params: ['the path', "the path's"],
  querystring: ['the query', 'the parameter'],
  headers: ['the headers', 'the header'],
  body: ['the body', 'the field'],
}

function invalidRequest({ validation = [], validationContext: part = 'body' }: FastifyError): ApiProblem {
  const [whole, one] = requestParts[part]
  const faults = validation
    .slice(0, limits.problemsPerAnswer)
    .map(({ instancePath, message = 'is not valid' }) => ({
      path: instancePath.split('/').filter(Boolean),
      message,
    }))
  const sentences = faults.map(
    ({ path, message }) => `${path.length > 0 ? `${one} ${path.join('.')}` : whole} ${message}`,
  )
  const errors = faults.map(({ path, message }) => ({ field: [part, ...path].join('.'), message }))
  return new ApiProblem(400, 'invalid-request', sentences.join('\n'), { errors })
}

function classify(error: FastifyError): ApiProblem | undefined {
  if (error instanceof ApiProblem) return error
  if (error instanceof ManifestError)
    return new ApiProblem(422, 'invalid-manifest', error.message, { errors: error.problems })
  if (error.validation) return invalidRequest(error)
  if (error.statusCode === 413)
    return new ApiProblem(413, 'too-large', `a request holds at most ${limits.requestBytes} bytes`)
  if (error.statusCode === 415)
    return new ApiProblem(415, 'media-type', 'send application/yaml or application/json')
  if (error.statusCode && error.statusCode < 500)
    return new ApiProblem(error.statusCode, 'invalid-request', error.message)
  return undefined
}

export function sendProblem(error: FastifyError, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const known = classify(error)
  if (!known) request.log.error({ err: error, trace_id: request.step?.traceId }, 'a request failed')
  const { problem } =
    known ??
    (isDatabaseOutage(error)
      ? new ApiProblem(
          503,
          'unavailable',
          'Postgres is not answering; a write may or may not be stored, and is safe to repeat',
        )
      : new ApiProblem(500, 'internal', "the request failed; the route service's log has the cause"))
  if (known?.retrySeconds) reply.header('retry-after', known.retrySeconds)
  if (problem.status === 401) reply.header('www-authenticate', 'Bearer')
  return reply.code(problem.status).type('application/problem+json').send(JSON.stringify(problem))
}

function connectionProblem(code: string): ApiProblem {
  if (code === 'HPE_HEADER_OVERFLOW')
    return new ApiProblem(431, 'too-large', `a URL and its headers hold at most ${maxHeaderSize} bytes`)
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT')
    return new ApiProblem(408, 'timeout', `a request must arrive within ${limits.requestSeconds} s`)
  return new ApiProblem(400, 'invalid-request', 'the request is not valid HTTP')
}

/** For what Node refuses before there is a request to reply to. */
export function sendConnectionProblem(error: { code: string }, socket: Socket): void {
  const { problem } = connectionProblem(error.code)
  const body = JSON.stringify(problem)
  const head = [
    `HTTP/1.1 ${problem.status} ${problem.title}`,
    'Content-Type: application/problem+json',
    `Content-Length: ${Buffer.byteLength(body)}`,
    'Connection: close',
  ]
  if (socket.writable) socket.write([...head, '', body].join('\r\n'))
  socket.destroy()
}
