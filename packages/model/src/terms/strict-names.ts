// Paths and URIs are compared as text, so one that a server might read another way is refused.
import { memoize } from 'es-toolkit'
import { compileEntries, compileGlob, isGlob, type Matcher } from '../glob.ts'
import { limits } from '../limits.ts'

/** Most values are like this, and need no closer look. */
const ordinary = /^(?:[\w/-]|\.(?!\.))*$/

/** What is left once a server has folded lookalikes, dropped what does not print and expanded empty variables. */
const folded = (text: string): string =>
  text.normalize('NFKC').replace(/[\p{Cc}\p{Default_Ignorable_Code_Point}]|\$\w+|%\w+%/gu, '')

/** Whatever sets the two dots off, since servers trim quotes and spaces, and split at `;`, `?` and more. */
const twoDots = /(?<![\p{L}\p{N}.])\.\.(?![\p{L}\p{N}.])|(?:^|[/\\])\.{3,}(?:[/\\]|$)/u

/** Servers that unescape a value may do it more than once. */
function climbs(text: string, rounds = 3): boolean {
  if (ordinary.test(text)) return false
  if (twoDots.test(text) || twoDots.test(folded(text))) return true
  const unescaped = text.replace(/%u([0-9a-f]{4})|(?:%[0-9a-f]{2})+/gi, (run, unit?: string) =>
    unit ? String.fromCharCode(Number.parseInt(unit, 16)) : decodeBytes(run),
  )
  return unescaped !== text && (rounds === 0 || climbs(unescaped, rounds - 1))
}

function decodeBytes(run: string): string {
  // Lax decoders read an overlong form as ASCII, so it counts as the worst that it could be.
  if (/%c[01]|%[ef]0%80/i.test(run)) return '/../'
  // `decodeURIComponent` would throw on what is not UTF-8, which costs far more than decoding.
  const text = Buffer.from(run.replaceAll('%', ''), 'hex').toString()
  return text.includes('\uFFFD') ? run.replace(/%[0-7]./g, decodeURIComponent) : text
}

const secondReadings = [
  /[\\\p{Cc}\p{Cs}]/u,
  /%(?:[0-9a-f]{2}|u[0-9a-f]{4})/i,
  // A home directory, and the start of another absolute path or of a URL.
  /(?:^|\/)~|[/\s,;:|&<>=]\//,
  // A shell's substitutions.
  /\$[{(]|`/,
  // Wildcards that match `..`.
  /\/\.(?:[*?]+(?:\/|$)|\[)/,
]

/** Whether a path can only mean what it seems to. */
export function isPlainPath(path: string): boolean {
  if (path.length > limits.pathLength) return false
  if (ordinary.test(path)) return !path.includes('//')
  const spellings = [path, path.normalize('NFKC')]
  return !climbs(path) && !secondReadings.some((mark) => spellings.some((one) => mark.test(one)))
}

export const isAbsolutePath = (path: string): boolean => path.startsWith('/') && isPlainPath(path)

/** The directories themselves count, and all below them. */
export function compileUnder(directories: string[]): Matcher {
  const starts = directories.map((directory) => directory.replace(/\/?$/, '/'))
  return (path) => {
    const asDirectory = `${path}/`
    return starts.some((start) => asDirectory.startsWith(start)) && isAbsolutePath(path)
  }
}

/** A URI must escape spaces and what is not ASCII. Any other escape is refused. */
export function isPlainUri(uri: string): boolean {
  const path = uri.replace(/^[a-z][a-z0-9+.-]*:\/{0,3}/i, '/')
  const readable = path.replace(/(?:%20|%[89a-f][0-9a-f])+/gi, decodeBytes)
  return isPlainPath(readable)
}

const hostIn = (url: string) => /^https?:\/\/([^/]*)/i.exec(url)?.[1]

/** A wildcard in a URL's host stays in the host, and one in a path does not reach into the query or the fragment. */
function keepsToParts(glob: string): Matcher {
  const [whole, host] = [compileGlob(glob), hostIn(glob)]
  const matchesHost = host && isGlob(host) ? compileGlob(host) : undefined
  return (uri) => {
    const [base = ''] = uri.split(/[?#]/, 1)
    if (base !== uri && !/[?#]/.test(glob) && !whole(base)) return false
    const given = matchesHost && hostIn(base)
    return !matchesHost || (given !== undefined && !/[@\\]/.test(given) && matchesHost(given))
  }
}

/** An entry without wildcards is taken at its word. What a wildcard matched must pass `isSafe` too. */
function compileStrictly(entries: string[], isSafe: Matcher, isUri: Matcher): Matcher {
  const matching = compileEntries(entries)
  const partsOf = memoize(keepsToParts)
  return (value) => {
    const found = matching(value)
    if (found.some((entry) => !isGlob(entry))) return true
    return found.some((glob) => !isUri(glob) || partsOf(glob)(value)) && isSafe(value)
  }
}

/** For arguments and the names of prompts. */
export const compileValues = (entries: string[]): Matcher =>
  compileStrictly(
    entries,
    (value) => !value.includes('\0') && !climbs(value),
    (glob) => hostIn(glob) !== undefined,
  )

export function compileUris(entries: string[]): Matcher {
  const matches = compileStrictly(entries, isPlainUri, () => true)
  return (uri) => uri.length <= limits.pathLength && matches(uri)
}

/** A glob that matches another as text covers it, unless a `?` or a `#` could stand for something else. */
export function compileCover(wide: string[], compile: (entries: string[]) => Matcher): Matcher {
  const isSimple = (glob: string) => !/[?#]/.test(glob)
  const [same, matches, simplyMatches] = [new Set(wide), compile(wide), compile(wide.filter(isSimple))]
  return (entry) =>
    same.has(entry) || (isGlob(entry) ? isSimple(entry) && simplyMatches(entry) : matches(entry))
}
