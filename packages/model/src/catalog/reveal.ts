/** What a model reads and a person does not see: controls, tags, fillers, variation selectors, odd spaces. */
const invisible = /(?![ \n])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu

const codeOf = (character: string) => `\\u{${character.codePointAt(0)?.toString(16).toUpperCase()}}`

const sorted = (_key: string, value: unknown) =>
  value && typeof value === 'object' && !Array.isArray(value)
    ? Object.fromEntries(Object.entries(value).sort(([one], [other]) => (one < other ? -1 : 1)))
    : value

/**
 * A definition for review: JSON with sorted keys, a new line after each `\n` in a string, and every
 * invisible character written as `\u{HEX}`. A backslash of the text's own is doubled, so none can pose as one.
 */
export const revealDefinition = (definition: unknown): string =>
  `${JSON.stringify(definition, sorted, 2)}\n`
    .replace(/\\./g, (escaped) => (escaped === '\\n' ? '\\n\n' : escaped))
    .replace(invisible, codeOf)

/** A catalog's item, as plans and answers name it. */
export const entryLabel = ({ kind, name }: { kind?: string; name: string }): string =>
  kind === 'instructions' ? "the server's instructions" : kind ? `${kind} ${name}` : name
