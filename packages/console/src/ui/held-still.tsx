import { type ReactNode, useState } from 'react'

/** For the element that holds the rows. */
export interface Pointing {
  onPointerEnter(): void
  onPointerLeave(): void
}

interface Props<Row> {
  /** Newest first. */
  rows: Row[]
  keyOf(row: Row): string
  children(shown: Row[], pointing: Pointing): ReactNode
}

/** For rows that keep arriving. They hold still under the pointer, so that a click meets the one it was aimed at. */
export function HeldStill<Row>({ rows, keyOf, children }: Props<Row>) {
  const [held, setHeld] = useState<Row[]>()
  const [shownFirst, newest] = [held ?? rows, rows].map(([first]) => first && keyOf(first))
  return (
    <>
      {children(held ?? rows, {
        onPointerEnter: () => setHeld(rows),
        onPointerLeave: () => setHeld(undefined),
      })}
      {shownFirst !== newest && (
        <p className="notice floating" role="status">
          Newer rows appear when the pointer leaves the list.
        </p>
      )}
    </>
  )
}
