import { sortBy } from 'es-toolkit'

// A tuple's user holds 512 bytes.
const piece = /.{1,400}/g

/** A text of any length, as numbered pieces that each fit in a tuple's user. */
export const cutText = (text: string): string[] =>
  (Buffer.from(text).toString('base64url').match(piece) ?? []).map((part, position) => `${position}.${part}`)

/** They may come in any order. Only a digest can tell whether some are missing. */
export function joinText(pieces: string[]): string {
  const ordered = sortBy(
    pieces.map((one) => one.split('.')),
    [([position]) => Number(position)],
  )
  return Buffer.from(ordered.map(([, part]) => part).join(''), 'base64url').toString()
}
