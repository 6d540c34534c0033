import type { AccessRow, FieldChange, Note, Via } from '@toolplane/api'
import type { Page } from '@toolplane/client'
import { describeTool, limits } from '@toolplane/model/schemaless'
import { columns, print, printData, warn } from '../terminal/output.ts'
import { pipeExport } from '../terminal/pipe-export.ts'
import type { ListFlags } from './flags.ts'

export const warnOf = (notes: Note[] = [], label = 'note'): void =>
  warn([...new Set(notes.map(({ message }) => `${label}: ${message}`))])

function describeField({ field, before, after, added, removed }: FieldChange): string {
  const show = (value: unknown) => JSON.stringify(value)
  if (added && removed)
    return `~ ${field}: ${[...added.map((one) => `+${show(one)}`), ...removed.map((one) => `-${show(one)}`)].join(' ') || '[]'}`
  if (before === undefined) return `+ ${field}: ${show(after)}`
  return after === undefined ? `- ${field}: ${show(before)}` : `~ ${field}: ${show(before)} -> ${show(after)}`
}

export const diffLines = (diff: FieldChange[] = []): string[] =>
  diff.map((one) => `    ${describeField(one)}`)

const describeVia = (
  { grant, holder, entry, expiresAt, readOnly, request, maxDuration, selfApprove }: Via,
  subject: string,
): string =>
  [
    grant,
    holder !== subject && `as ${holder}`,
    entry && `by ${entry}`,
    readOnly && 'while read-only',
    expiresAt && `until ${expiresAt}`,
    maxDuration && `for up to ${maxDuration}`,
    (selfApprove || request?.breakGlass) && 'by break-glass',
    request && `(asked for as ${JSON.stringify(request.reason)}, approved by ${request.approvedBy})`,
  ]
    .filter(Boolean)
    .join(' ')

export const viaCell = ({ via, subject }: AccessRow): string =>
  via.map((one) => describeVia(one, subject)).join('; ')

/** Once for each group among the rows. */
export function seenLines(rows: AccessRow[]): string[] {
  const byGroup = new Map(rows.map(({ subject, seenWithGroup }) => [subject, seenWithGroup]))
  const lines = [...byGroup].flatMap(([group, seen]) => {
    if (!seen) return []
    const more = seen.total - seen.subjects.length
    const people = seen.subjects.map((one) => {
      const name = seen.displayNames?.[one]
      return `${one}${name ? ` (${name})` : ''}${seen.blocked?.includes(one) ? ' [blocked now]' : ''}`
    })
    return `  ${group}: ${people.join(', ')}${more > 0 ? ` and ${more} more` : ''}`
  })
  return lines.length === 0
    ? []
    : ['', 'Seen with a group in the decision log. These are not lists of members:', ...lines]
}

export const accessTable = (rows: AccessRow[]): string[] => [
  ...columns([
    ['SUBJECT', 'ROUTE', 'TOOL', 'VIA'],
    ...rows.map((row) => [row.subject, row.route, describeTool(row), viaCell(row)]),
  ]),
  ...seenLines(rows),
]

interface Listing<Item> {
  page(options: { limit: number; cursor?: string }): Promise<Page<Item> & { notes?: Note[] }>
  stream(options: { format: 'jsonl' | 'csv' }): AsyncIterable<string>
  lines(items: Item[]): string[]
  /** What to say when there are no rows. */
  none: string
}

export async function showList<Item>(
  flags: ListFlags,
  { page, stream, lines, none }: Listing<Item>,
): Promise<void> {
  const wanted = flags.export ? 1 : (flags.limit ?? limits.pageSize)
  const all = await page({ limit: Math.min(wanted, limits.pageSize) })
  while (all.next && all.items.length < wanted) {
    const more = await page({ limit: Math.min(wanted - all.items.length, limits.pageSize), cursor: all.next })
    all.items.push(...more.items)
    all.notes?.push(...(more.notes ?? []))
    all.next = more.next
  }
  if (flags.output) return printData(all, flags.output)
  warnOf(all.notes)
  if (flags.export) return pipeExport(stream({ format: flags.export }))
  if (all.items.length === 0) return warn(none)
  print(lines(all.items))
  if (all.next) warn('There are more rows; see --limit and --export.')
}
