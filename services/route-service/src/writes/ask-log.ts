import { withTimeout } from 'es-toolkit'
import type { Context } from '../context.ts'

export const patienceMs = { write: 2000, plan: 60_000 }

export const uncheckedNote = {
  code: 'more',
  message: 'the decision log could not be read, so no spelling was checked against it',
} as const

/** Gives nothing if the log fails or is slow. It only advises, and must not hold up a Block or a revocation. */
export const askLog = <Answer>(
  { log }: Context,
  ask: () => Promise<Answer>,
  waiter: keyof typeof patienceMs = 'write',
): Promise<Answer | undefined> =>
  withTimeout(ask, patienceMs[waiter]).catch((error) => {
    log.warn({ err: error }, 'cannot look subjects up in the decision log')
    return undefined
  })
