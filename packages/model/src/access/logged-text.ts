// No schemas here: the command and the console use these.
import { limits } from '../limits.ts'
import { maskedValue, maskText } from '../routing/url-secrets.ts'

/** `incomplete` is a task, or a request for the client's input. The proxy shows a bridge no JSON-RPC or HTTP error. */
export const resultOutcomes = ['succeeded', 'failed', 'incomplete'] as const
export const callOutcomes = [...resultOutcomes, 'no_result'] as const

// Past all that is kept, so that a password is known by the @ after it.
const maskedLength = 4 * limits.toolNameLength

/** A caller's text as the log holds it, and as a search must therefore spell it. Postgres takes no NUL. */
export function loggedText(text: string, length: number = limits.toolNameLength): string {
  const masked = maskText(text.slice(0, maskedLength)).replace(
    /(:\/\/[^/?#:@]*:)[^/?#]+@/g,
    `$1${maskedValue}@`,
  )
  const cut =
    masked.length > length || text.length > maskedLength ? `${masked.slice(0, length - 1)}…` : masked
  return cut.replaceAll('\0', '\uFFFD').toWellFormed()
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
