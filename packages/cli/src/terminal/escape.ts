/** What could move the cursor, reorder a line, hide text in it, or read back as a decoding fault. */
const unprintable = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\uFFFD]/gu
/** Prose needs its line breaks and tabs, and some scripts and emoji their joiners. */
const partOfProse = new Set(['\n', '\t', '\u200c', '\u200d'])

// JSON and YAML read this form back as the same character.
const escaped = (character: string) =>
  character.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)

export const oneLine = (text: string): string => text.replace(unprintable, escaped)

export const lineByLine = (text: string): string => text.replace(/[^\n -~]+/g, oneLine)

export const asProse = (text: string): string =>
  text
    .replaceAll('\r\n', '\n')
    .replace(unprintable, (character) => (partOfProse.has(character) ? character : escaped(character)))
