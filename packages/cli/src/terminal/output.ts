import textTable from 'text-table'

/** What could move the cursor, reorder a line, hide text in it, or read back as a decoding fault. */
const unprintable = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\uFFFD]/gu
/** Prose needs its line breaks and tabs, and some scripts and emoji their joiners. */
const partOfProse = new Set(['\n', '\t', '\u200c', '\u200d'])

// JSON and YAML read this form back as the same character.
const escaped = (character: string) =>
  character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)

export const oneLine = (text: string): string => text.replace(unprintable, escaped)

const joined = (lines: string | string[]) =>
  [lines]
    .flat()
    .map((line) => `${oneLine(line)}\n`)
    .join('')

/** Results go to standard output. Names and messages come from other people, so all of it is escaped. */
export const print = (lines: string | string[]): void => void process.stdout.write(joined(lines))

/** Everything that is not the result goes to standard error. */
export const warn = (lines: string | string[]): void => void process.stderr.write(joined(lines))

export function printProse(text: string): void {
  const safe = text
    .replaceAll('\r\n', '\n')
    .replace(unprintable, (character) => (partOfProse.has(character) ? character : escaped(character)))
  process.stdout.write(safe.endsWith('\n') ? safe : `${safe}\n`)
}

export const columns = (rows: string[][]): string[] =>
  textTable(rows.map((row) => row.map(oneLine))).split('\n')

export type Format = 'json' | 'yaml'

export async function printData(data: unknown, format: Format): Promise<void> {
  const text = format === 'json' ? JSON.stringify(data, null, 2) : (await import('./to-yaml.ts')).toYaml(data)
  print(text.split('\n'))
}
