// No schemas here: the command and the console use these.
import { limits } from '../limits.ts'
import { isSecret, maskedValue, maskText } from '../routing/url-secrets.ts'

/** `incomplete` is a task, or a request for the client's input. The proxy shows a bridge no JSON-RPC or HTTP error. */
export const resultOutcomes = ['succeeded', 'failed', 'incomplete'] as const
export const callOutcomes = [...resultOutcomes, 'no_result'] as const

// Past all that is kept, so that a password is known by the @ after it.
const maskedLength = 4 * limits.toolNameLength

/** Git hosts take a token in place of the user's name. */
const maskLogins = (text: string): string =>
  text.replace(
    /:\/\/([^/?#:\s]*)(:[^/?#]*)?@/g,
    (_, user: string, password?: string) =>
      `://${isSecret('auth', user) ? maskedValue : user}${password ? `:${maskedValue}` : ''}@`,
  )

/** Postgres takes no NUL. */
const fitted = (text: string, length: number, hasMore: boolean): string =>
  (text.length > length || hasMore ? `${text.slice(0, length - 1)}…` : text)
    .replaceAll('\0', '\uFFFD')
    .toWellFormed()

/** A caller's text as the log holds it, and as a search must therefore spell it. */
export const loggedText = (text: string, length: number = limits.toolNameLength): string =>
  fitted(maskLogins(maskText(text.slice(0, maskedLength))), length, text.length > maskedLength)

/** Whether a logged text is as the caller sent it: neither cut nor masked. */
export const isLoggedWhole = (text: string): boolean => !text.endsWith('…') && !text.includes(maskedValue)

const mostUris = 100

/** The resources that one stream follows. Each is masked alone, or a key would take the later ones with it. */
export function loggedUris(uris: string[]): string {
  const masked = uris.slice(0, mostUris).map((uri) => loggedText(uri))
  return fitted(masked.join(' '), limits.toolNameLength, uris.length > mostUris)
}

/** The other way, but for one that was cut. A caller may leave a space in a URI unescaped. */
export function urisInLog(logged: string): string[] {
  const uris = logged.split(/ (?=[a-z][a-z0-9+.-]*:)/i)
  return uris.length > 1 && logged.endsWith('…') ? uris.slice(0, -1) : uris
}

export const loggedArgument = (value: unknown): string =>
  loggedText(typeof value === 'string' ? value : JSON.stringify(value), limits.loggedValueLength)

/** What a search for `NAME=VALUE` looks for. */
export function searchedArgument(search: string): [name: string, value: string] {
  const at = search.indexOf('=')
  return [search.slice(0, at), loggedArgument(search.slice(at + 1))]
}

const textFilters = ['caller', 'agent', 'route', 'tool', 'toolset', 'method', 'prompt', 'resource'] as const

type TextFilter = (typeof textFilters)[number]

/** Each field that a search compares, with the text that it must have. */
export const searchedTexts = (search: Partial<Record<TextFilter, string>>): [TextFilter, string][] =>
  textFilters.flatMap((field): [TextFilter, string][] => {
    const text = search[field]
    if (text === undefined) return []
    return [[field, field === 'prompt' || field === 'resource' ? loggedText(text) : text]]
  })
