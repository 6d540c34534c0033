// biome-ignore-all lint/a11y/useSemanticElements: cells are placed one by one, which a table's cannot be
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus, and names its active cell
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid takes the keys
import { defaultRangeExtractor, type Range, useVirtualizer } from '@tanstack/react-virtual'
import type { AccessGrid } from '@toolplane/client'
import { describeTool } from '@toolplane/model/schemaless'
import { clamp, maxBy } from 'es-toolkit'
import { type KeyboardEvent, useId, useRef, useState, useSyncExternalStore } from 'react'
import { navigate } from 'wouter/use-browser-location'
import { panelAddress } from '../data/address.ts'
import { Name, reveal } from '../ui/text.tsx'

type Subject = AccessGrid['items'][number]
type Tool = AccessGrid['tools'][number] & { position: number }

const labels = {
  allowed: 'Allowed',
  ruled: 'Allowed with some arguments',
  refused: 'Not allowed',
  filtered: 'Filtered',
  awaiting_approval: 'Awaiting approval',
}
const moves = new Map([
  ['ArrowUp', [-1, 0]],
  ['ArrowDown', [1, 0]],
  ['ArrowLeft', [0, -1]],
  ['ArrowRight', [0, 1]],
  ['PageUp', [-10, 0]],
  ['PageDown', [10, 0]],
  ['Home', [0, -Infinity]],
  ['End', [0, Infinity]],
])

const characterWidth = 7.3
// Tools' names lean by 55 degrees.
const angle = (55 * Math.PI) / 180
const lean = Math.sin(angle)

const widthOf = (names: string[]) => (maxBy(names, ({ length }) => length)?.length ?? 0) * characterWidth

function onResize(listener: () => void) {
  addEventListener('resize', listener)
  return () => removeEventListener('resize', listener)
}

const cell = 32
// The menu, the margins and the last tool's leaning name.
const besideCells = 420

/** The headers grow with their longest name, while they leave the cells most of the window, or all that they need. */
function useSize(subjects: Subject[], tools: Tool[]) {
  const width = useSyncExternalStore(onResize, () => innerWidth)
  const height = useSyncExternalStore(onResize, () => innerHeight)
  return {
    subjects: Math.min(
      Math.max(widthOf(subjects.map(({ subject }) => subject)) + 140, 264),
      Math.max(width * 0.3, width - besideCells - tools.length * cell, 200),
    ),
    tools: clamp(widthOf(tools.map(({ name }) => name)) * lean + 28, 96, Math.max(height / 4, 144)),
  }
}

const including = (active: number) => (range: Range) =>
  [...new Set([...defaultRangeExtractor(range), active])].sort((a, b) => a - b)

/** Subjects by tools. Only the cells near the view, and the active one, are in the document. */
export function Grid({ route, subjects, tools }: { route: string; subjects: Subject[]; tools: Tool[] }) {
  const id = useId()
  const size = useSize(subjects, tools)
  const scroller = useRef<HTMLDivElement>(null)
  const [chosen, choose] = useState({ row: 0, column: 0 })
  const within = (row: number, column: number) => ({
    row: clamp(row, 0, subjects.length - 1),
    column: clamp(column, 0, tools.length - 1),
  })
  const active = within(chosen.row, chosen.column)
  const axis = (count: number, header: number, index: number) => ({
    count,
    getScrollElement: () => scroller.current,
    estimateSize: () => cell,
    paddingStart: header,
    scrollPaddingStart: header,
    rangeExtractor: including(index),
    overscan: 4,
    useFlushSync: false,
  })
  const rows = useVirtualizer(axis(subjects.length, size.tools, active.row))
  const columns = useVirtualizer({
    ...axis(tools.length, size.subjects, active.column),
    horizontal: true,
    paddingEnd: size.tools / Math.tan(angle),
  })
  const shownTools = columns
    .getVirtualItems()
    .map(({ index, start }) => ({ ...(tools[index] as Tool), index, start }))

  function open(row: number, column: number) {
    choose({ row, column })
    navigate(panelAddress('why', { route, subject: subjects[row]?.subject, tool: tools[column]?.name }))
  }
  function onKeyDown(event: KeyboardEvent) {
    const [down, right] = moves.get(event.key) ?? []
    if (event.key === 'Enter' || event.key === ' ') open(active.row, active.column)
    else if (down === undefined || right === undefined) return
    else {
      const next = within(active.row + down, active.column + right)
      choose(next)
      rows.scrollToIndex(next.row)
      columns.scrollToIndex(next.column)
    }
    event.preventDefault()
  }

  return (
    <div
      ref={scroller}
      className="card grid"
      role="grid"
      aria-label="Subjects by tools"
      aria-rowcount={subjects.length + 1}
      aria-colcount={tools.length + 1}
      aria-activedescendant={id}
      tabIndex={0}
      onKeyDown={onKeyDown}
    >
      <div role="rowgroup" style={{ height: rows.getTotalSize(), width: columns.getTotalSize() }}>
        <div role="row" aria-rowindex={1} className="heads" style={{ height: size.tools }}>
          <div role="columnheader" aria-colindex={1} className="side" style={{ width: size.subjects }}>
            Subject
          </div>
          {shownTools.map(({ name, state, index, start }) => (
            <div
              key={name}
              role="columnheader"
              aria-colindex={index + 2}
              className={`head ${state}`}
              style={{ left: start }}
            >
              <span style={{ maxWidth: (size.tools - 20) / lean }}>
                <Name>{name}</Name>
              </span>
            </div>
          ))}
        </div>
        {rows.getVirtualItems().map(({ index: row, start: top }) => {
          const { subject, holders, blocked, allowed, narrow = [] } = subjects[row] as Subject
          const through = holders
            .filter((holder) => holder !== subject)
            .map(reveal)
            .join(', ')
          return (
            <div
              key={subject}
              ref={rows.measureElement}
              data-index={row}
              role="row"
              aria-rowindex={row + 2}
              className="line"
              style={{ top }}
            >
              <div role="rowheader" aria-colindex={1} className="side" style={{ width: size.subjects }}>
                <Name>{subject}</Name>
                {blocked ? (
                  <span className="tag delete">blocked</span>
                ) : (
                  through && (
                    <small className="excerpt" title={through}>
                      {through}
                    </small>
                  )
                )}
              </div>
              {shownTools.map(({ name, state, position, index: column, start: left }) => {
                const only = narrow.find(({ tool, kind }) => tool === name && !kind)?.only
                const granted = only ? 'ruled' : 'allowed'
                const mark = state !== 'exposed' ? state : allowed.includes(position) ? granted : 'refused'
                return (
                  <div
                    key={name}
                    id={row === active.row && column === active.column ? id : undefined}
                    role="gridcell"
                    aria-colindex={column + 2}
                    aria-label={labels[mark]}
                    title={`${reveal(subject)}, ${reveal(describeTool({ tool: name, only }))}`}
                    className={`mark ${mark}`}
                    style={{ left }}
                    onClick={() => open(row, column)}
                  />
                )
              })}
            </div>
          )
        })}
      </div>
    </div>
  )
}
