import type { FieldChange, PlanResult } from '@toolplane/api'
import { limits } from '@toolplane/model/schemaless'
import { countBy, sumBy } from 'es-toolkit'
import { diffLines } from '../audit/show.ts'
import { oneLine } from '../terminal/escape.ts'
import { describe } from '../writing.ts'
import { gainsOf, lossesOf, noEffect, shortfallsOf, toolsetChangesOf, undoneOf } from './plan-parts.ts'
import { messagesOf } from './sort-notes.ts'

const longestLine = 4000
/** For the title, the headings, and what says that something was cut. */
const frameBytes = 2000
/** Each section is sure of this much, however long those before it are. */
const reservedBytes = 4000

/** No link, mention, HTML or emoji is read in a code span, and only a run of as many backticks ends it. */
function asCode(text: string): string {
  const longestRun = Math.max(0, ...(text.match(/`+/g) ?? []).map((run) => run.length))
  const fence = '`'.repeat(longestRun + 1)
  return `${fence} ${text} ${fence}`
}

function item(text: string, indent = '') {
  // GitHub reads no longer fence than 80 backticks.
  const whole = oneLine(text.trim()).replace(/`{32,}/g, (run) => '\\u0060'.repeat(run.length))
  const lacks = Math.max(whole.length - longestLine, 0)
  const shown = asCode(whole.slice(0, longestLine).toWellFormed())
  const line = `${indent}- ${shown}${lacks ? ` **and ${lacks} more characters**` : ''}`
  return { line, isCut: lacks > 0, bytes: Buffer.byteLength(line) + 1 }
}

type Item = ReturnType<typeof item>

const bytesOf = (items: Item[]) => sumBy(items, ({ bytes }) => bytes)

/** Toolplane keeps a route's claim itself, and the manager is news only when an object is taken over. */
const isForReview = ({ field, before, after }: FieldChange) =>
  field === 'manager' ? !!before && !!after : !/^claim\b/.test(field)

function sectionsOf(plan: PlanResult) {
  const listed = (heading: string, lines: string[], folded = false) => ({
    heading,
    folded,
    items: lines.map((line) => item(line)),
  })
  const changes = plan.changes.flatMap((change) => [
    item(`${change.action} ${describe(change)}`),
    ...diffLines(change.diff?.filter(isForReview)).map((line) => item(line, '  ')),
  ])
  const skipped = plan.skipped.map((other) => `skipped ${describe(other)} (${other.apiVersion})`)
  return [
    listed('Gains', gainsOf(plan)),
    listed('Loses', lossesOf(plan)),
    listed('Undoes changes of', undoneOf(plan)),
    listed('Warnings', [...messagesOf(plan, 'warnings'), ...skipped]),
    listed('Toolsets', toolsetChangesOf(plan), true),
    listed('Notes', messagesOf(plan, 'notes'), true),
    { heading: 'Changes', folded: true, items: changes },
  ].filter(({ items }) => items.length > 0)
}

/** Earlier sections get what room there is. */
function fitted(sections: ReturnType<typeof sectionsOf>) {
  const reserved = (items: Item[]) => Math.min(bytesOf(items), reservedBytes)
  let room = limits.commentBytes - frameBytes - sumBy(sections, ({ items }) => reserved(items))
  return sections.map(({ items, ...section }) => {
    room += reserved(items)
    const shown: Item[] = []
    for (const one of items) {
      if (one.bytes > room) break
      room -= one.bytes
      shown.push(one)
    }
    return { ...section, shown, leftOut: items.length - shown.length }
  })
}

function titleOf({ changes }: PlanResult): string {
  const counts = countBy(changes, ({ action }) => action)
  const parts = (['create', 'update', 'delete'] as const).flatMap((action) =>
    counts[action] ? `${counts[action]} to ${action}` : [],
  )
  return `## Toolplane plan: ${parts.join(', ') || 'nothing would change'}`
}

/** A comment for a pull request. All text that a user could have written is in code spans. */
export function planMarkdown(plan: PlanResult): string[] {
  const sections = fitted(sectionsOf(plan))
  const cut = sections.filter(({ shown, leftOut }) => leftOut > 0 || shown.some(({ isCut }) => isCut))
  const alerts = [
    cut.length > 0 &&
      `This comment is cut short under: ${cut.map(({ heading }) => heading).join(', ')}. Run \`toolplane plan\` without \`-o markdown\` for the rest.`,
    ...shortfallsOf(plan),
  ].flatMap((alert) => (alert ? [[`> **${alert}**`]] : []))
  const isIdle = gainsOf(plan).length + lossesOf(plan).length === 0 && !plan.access.truncated
  const blocks = sections.flatMap(({ heading, folded, shown, leftOut }) => {
    const list = [
      ...shown.map(({ line }) => line),
      ...(leftOut > 0 ? [`- **and ${leftOut} more lines**`] : []),
    ]
    return folded
      ? [[`<details><summary>${heading}</summary>`], list, ['</details>']]
      : [[`### ${heading}`], list]
  })
  return [
    [titleOf(plan)],
    ...alerts,
    ...(isIdle && plan.changes.length > 0 ? [[noEffect]] : []),
    ...blocks,
    [`Planned at revision ${plan.revision}.`],
  ].flatMap((block, index) => (index > 0 ? ['', ...block] : block))
}
