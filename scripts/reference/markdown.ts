const cell = (text: string) =>
  text
    .replaceAll('|', '\\|')
    .replace(/\s+/g, ' ')
    .replace(/`[^`]*`|</g, (found) => (found === '<' ? '&lt;' : found))

const row = (cells: string[]) => `| ${cells.map(cell).join(' | ')} |`

export const table = (headings: string[], rows: string[][]): string =>
  [row(headings), `${'|---'.repeat(headings.length)}|`, ...rows.map(row)].join('\n')

export const code = (text: unknown): string => `\`${text}\``

export const page = (title: string, source: string, ...blocks: string[]): string =>
  `${[`# ${title}`, `<!-- npm run docs generates this with scripts/reference/${source} -->`, ...blocks].join('\n\n')}\n`
