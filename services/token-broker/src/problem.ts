import type { LinkRefusal } from '@toolplane/events/links'

/** A failure in the broker's own words. No other is logged or shown, since a server's answer may quote a token. */
export class Problem extends Error {
  constructor(
    readonly fault: LinkRefusal['fault'],
    message: string,
    /** OAuth's, where the authorization server gave one. */
    readonly code?: string,
  ) {
    super(message)
  }
}

export const errorCodeIn = (text: unknown): string | undefined =>
  typeof text === 'string' && /^[a-z_]{1,40}$/.test(text) ? text : undefined
