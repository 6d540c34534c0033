import type { ToolChange } from '@toolplane/api'
import { revealDefinition } from '@toolplane/model/schemaless'
import { structuredPatch } from 'diff'

// Past this, the two versions are shown whole.
const maxEditLength = 1000

const textOf = (version: ToolChange['before']): string =>
  version?.definition ? revealDefinition(version.definition) : ''

const marked = (mark: string, text: string): string[] =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => mark + line)

/** One tool's change. Only the heading starts at the margin, so no text of the upstream's can pose as one. */
export function diffLines({ kind, name, before, after }: ToolChange): string[] {
  const what = after ? (before ? 'changed' : 'new') : 'gone'
  const heading =
    `${what}${kind ? ` ${kind}` : ''}: ${revealDefinition(name).replaceAll('\n', '')} ${after?.digest ?? ''}`.trim()
  if (after && !after.definition)
    return [heading, '  Its definition is too large to keep, so it cannot be approved.']
  const [old, current] = [textOf(before), textOf(after)]
  const patch = structuredPatch('', '', old, current, '', '', { context: 3, maxEditLength })
  const lines = patch?.hunks.flatMap((hunk, index) => (index > 0 ? [' ...', ...hunk.lines] : hunk.lines))
  return [heading, ...(lines ?? [...marked('-', old), ...marked('+', current)])]
}
