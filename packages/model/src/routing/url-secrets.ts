// No schemas here: the command asks this before it has loaded any.

const secretWord =
  /(token|secret|password|passwd|apikey|credentials?|signature|bearer)$|^(key|pwd|jwt|pat|sig)$/
const qualifiedKey = /(api|access|secret|private|auth|app|subscription|licen[cs]e|mcp)key$/
/** These often name something harmless, as in `project_key=DOCS` or `auth=oauth`. */
const secretWhenLong = /(key|auth|authorization|code)$/
/** Long, and not words joined as in `last_modified_date` or `CUSTOMER-SUPPORT`. */
const looksRandom = (value: string) =>
  value.length >= 16 && !/^[A-Za-z]{1,15}([-_. ][A-Za-z]{1,15})+$/.test(value)
const jsonField = /"([\w-]{1,64})" ?: ?"([^"]*)"/g
const issuedToken = /^(sk-|sk_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|eyJ)[\w.-]{16,}$/

export function isSecret(name: string, value: string): boolean {
  const letters = name.toLowerCase().replace(/[^a-z]/g, '')
  if (['', 'true', 'false'].includes(value)) return false
  if (secretWord.test(letters) || qualifiedKey.test(letters)) return true
  return (
    (secretWhenLong.test(letters) && looksRandom(value)) || issuedToken.test(value) || holdsSecretField(value)
  )
}

/** Some hosts take all their settings as one JSON object, plain or in base64. */
function holdsSecretField(value: string): boolean {
  const encoded = /^eyJ[\w+/-]+/.exec(value)?.[0].replaceAll('-', '+').replaceAll('_', '/')
  const json = encoded ? atob(encoded.slice(0, encoded.length - (encoded.length % 4 === 1 ? 1 : 0))) : value
  return [...json.matchAll(jsonField)].some(([, name = '', field = '']) => isSecret(name, field))
}

const queryPart = /(?<=[?&])[^&#]+/g

/** A part of a query, decoded. A plus stays one: keys in base64 hold them, and none holds a space. */
export const queryPair = (part: string): [name: string, value: string] =>
  [...new URLSearchParams(part.replaceAll('+', '%2B'))][0] ?? ['', '']

const secretIn = (part: string): [name: string, value: string] | undefined =>
  [...new URLSearchParams(part)].find(([name, value]) => isSecret(name, value))

/** The parameters of a URL's query that plainly hold a secret, decoded. */
export const secretParameters = (url: string): [name: string, value: string][] =>
  url.includes('?') ? (url.match(queryPart) ?? []).map(secretIn).filter((found) => !!found) : []

export const maskedValue = 'REDACTED'

/** The URL as it was written, but for the values of those parameters. */
export const maskUrl = (url: string): string =>
  url.includes('?')
    ? url.replace(queryPart, (part) => (secretIn(part) ? `${part.split('=', 1)[0]}=${maskedValue}` : part))
    : url

/** Masks each query in a message, or in a line of JSON. There a query ends at a space or a quote. */
export const maskQueries = (text: string): string => text.replace(/\?[^\s"\\]+/g, maskUrl)

/** For a field that may be a URL, or may quote one. */
export const maskText = (text: string): string =>
  text.includes('?') ? (/^https?:\/\//.test(text) ? maskUrl : maskQueries)(text) : text

/** Whether a text has been masked, and so has lost a value. */
export const isMasked = (text: string): boolean => text.includes('?') && text.includes(`=${maskedValue}`)

export type TextPath = readonly (string | number)[]

/** JSON with each string replaced. What does not change is not copied, so `===` tells whether anything did. */
export function mapTexts<Value>(
  value: Value,
  replace: (text: string, path: TextPath) => string,
  path: (string | number)[] = [],
): Value {
  if (typeof value === 'string') return replace(value, path) as Value
  if (typeof value !== 'object' || value === null) return value
  const fields = value as Record<string | number, unknown>
  let copy: typeof fields | undefined
  for (const key of Array.isArray(value) ? value.keys() : Object.keys(value)) {
    path.push(key)
    const item = mapTexts(fields[key], replace, path)
    path.pop()
    if (item === fields[key]) continue
    copy ??= (Array.isArray(value) ? [...value] : { ...value }) as typeof fields
    copy[key] = item
  }
  return (copy ?? value) as Value
}

export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, '')
