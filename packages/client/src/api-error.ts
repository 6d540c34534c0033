import type { Problem } from '@toolplane/api'

/** The API's refusal of a request. */
export class ApiError extends Error {
  override readonly name = 'ApiError'
  readonly problem: Problem
  readonly status: number

  constructor(problem: Problem) {
    super(problem.detail)
    this.problem = problem
    this.status = problem.status
  }
}

/** No answer came. A write may or may not have been stored. */
export class ConnectionError extends Error {
  override readonly name = 'ConnectionError'
}

/** Whether a write that failed like this may have been stored all the same. */
export const mayBeStored = (error: unknown): boolean =>
  error instanceof ConnectionError || (error instanceof ApiError && error.status >= 500)

/** A proxy in front of the API answers in its own way, so not every failure is a problem document. */
export async function problemOf(response: Response): Promise<Problem> {
  const { status, statusText } = response
  const body = (await response.json().catch(() => undefined)) as Partial<Problem> | undefined
  const fallback = {
    type: 'about:blank',
    title: statusText,
    detail: `the API answered ${status} ${statusText}`,
  }
  return { ...fallback, ...(typeof body?.detail === 'string' && body), status }
}
