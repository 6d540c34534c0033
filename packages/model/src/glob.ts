export type Matcher = (name: string) => boolean

export const isGlob = (entry: string): boolean => entry.includes('*') || entry.includes('?')

const segmentSource = (segment: string): string =>
  segment.replace(/[\\^$.+()|[\]{}/]/g, '\\$&').replaceAll('?', '.')

/**
 * `*` is any run of characters and `?` exactly one; all else is literal.
 * The pieces between stars are found left to right and never revisited, so time is at most
 * name length times glob length. One expression with several `.*` would backtrack.
 */
export function compileGlob(glob: string): Matcher {
  if (!isGlob(glob)) return (name) => name === glob
  const segments = glob.split('*')
  const pieces = segments.flatMap((segment, position) => {
    if (segment === '') return []
    const start = position === 0 ? '^' : ''
    const end = position === segments.length - 1 ? '$' : ''
    return new RegExp(start + segmentSource(segment) + end, 'gsu')
  })
  return (name) => {
    let from = 0
    for (const piece of pieces) {
      piece.lastIndex = from
      if (!piece.test(name)) return false
      from = piece.lastIndex
    }
    return true
  }
}

/** Gives the entries that match a name. Plain names cost one lookup however many there are. */
export function compileEntries(entries: Iterable<string>): (name: string) => string[] {
  const plain = new Set<string>()
  const globs: { entry: string; matches: Matcher }[] = []
  for (const entry of new Set(entries)) {
    if (isGlob(entry)) globs.push({ entry, matches: compileGlob(entry) })
    else plain.add(entry)
  }
  return (name) => {
    const found = plain.has(name) ? [name] : []
    for (const { entry, matches } of globs) if (matches(name)) found.push(entry)
    return found
  }
}
