import { ApiError } from '@toolplane/client'
import { describeTypedFault } from '@toolplane/model/schemaless'
import { warn } from './terminal/output.ts'

export const exitCodes = {
  done: { code: 0, meaning: 'done' },
  failed: { code: 1, meaning: 'failed: bad usage or input, a conflict, no answer, or an error from a tool' },
  changes: { code: 2, meaning: 'a plan has changes, and nothing was stored' },
  denied: { code: 3, meaning: 'the API or the gateway refused the caller' },
  unconfirmed: { code: 4, meaning: 'the change is stored, but was not confirmed as enforced in time' },
} as const

type Outcome = keyof typeof exitCodes

/** A failure that the user can act on. Each line is printed as one, whatever it holds. */
export class Failure extends Error {
  readonly lines: string[]
  readonly outcome: Outcome

  constructor(lines: string | string[], outcome: Outcome = 'failed') {
    super([lines].flat().join('\n'))
    this.lines = [lines].flat()
    this.outcome = outcome
  }
}

export const hasStatus = (error: unknown, ...statuses: number[]): error is ApiError =>
  error instanceof ApiError && statuses.includes(error.status)

export const isUnconfirmed = (error: unknown): boolean =>
  hasStatus(error, 504) && error.problem.revision !== undefined

/** For `.catch`, where a missing object is an answer. */
export function ignoreMissing(error: unknown): undefined {
  if (!hasStatus(error, 404)) throw error
}

function linesOf(error: unknown): string[] {
  // A shortcut writes its manifest itself, so the document's number and the field's path would mean nothing.
  const problems = error instanceof ApiError ? (error.problem.errors ?? []) : []
  if (problems.length > 0) return problems.map(describeTypedFault)
  return (error instanceof Error ? error.message || error.name : String(error)).split('\n')
}

export function asFailure(error: unknown): Failure {
  if (error instanceof Failure) return error
  const lines = linesOf(error)
  if (hasStatus(error, 401, 403)) return new Failure(lines, 'denied')
  return new Failure(lines, isUnconfirmed(error) ? 'unconfirmed' : 'failed')
}

export function reportFailure(error: unknown): void {
  const { lines, outcome } = asFailure(error)
  warn(lines.map((line, index) => (index === 0 ? `error: ${line}` : line)))
  process.exitCode = exitCodes[outcome].code
}
