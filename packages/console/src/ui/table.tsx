import { useVirtualizer } from '@tanstack/react-virtual'
import { type ReactNode, useRef } from 'react'
import { HeldStill, type Pointing } from './held-still.tsx'

export interface Column<Row> {
  title: string
  /** Default: an even share of what is left. */
  width?: number | string
  align?: 'right'
  cell(row: Row): ReactNode
}

interface Props<Row> {
  label: string
  rows: Row[]
  columns: Column<Row>[]
  keyOf(row: Row): string
  empty: ReactNode
  pointing?: Pointing
}

// Of a row with one line. Each is measured once it is drawn.
const rowHeight = 38

/** Only the rows near the view are in the document, so a table costs the same at any length. */
export function Table<Row>({ label, rows, columns, keyOf, empty, pointing }: Props<Row>) {
  const scroller = useRef<HTMLElement>(null)
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => rowHeight,
    overscan: 10,
    useFlushSync: false,
  })
  const shown = virtualizer.getVirtualItems()
  const above = shown[0]?.start ?? 0
  const below = virtualizer.getTotalSize() - (shown.at(-1)?.end ?? 0)
  if (rows.length === 0) return <div className="card">{empty}</div>
  return (
    <section
      ref={scroller}
      className="card table"
      aria-label={label}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
      tabIndex={0}
      {...pointing}
    >
      <table aria-rowcount={rows.length + 1}>
        <thead>
          <tr aria-rowindex={1}>
            {columns.map(({ title, width, align }) => (
              <th key={title} scope="col" className={align} style={{ width }}>
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {above > 0 && <tr style={{ height: above }} />}
          {shown.map(({ index }) => {
            const row = rows[index] as Row
            return (
              <tr
                key={keyOf(row)}
                ref={virtualizer.measureElement}
                data-index={index}
                aria-rowindex={index + 2}
              >
                {columns.map(({ title, align, cell }) => (
                  <td key={title} className={align} data-title={title}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            )
          })}
          {below > 0 && <tr style={{ height: below }} />}
        </tbody>
      </table>
    </section>
  )
}

export const LiveTable = <Row,>({ rows, ...rest }: Omit<Props<Row>, 'pointing'>) => (
  <HeldStill rows={rows} keyOf={rest.keyOf}>
    {(shown, pointing) => <Table {...rest} rows={shown} pointing={pointing} />}
  </HeldStill>
)
