import { partition } from 'es-toolkit'
import { LRUCache } from 'lru-cache'
import { globAutomaton } from './glob-automaton.ts'

export type Matcher = (name: string) => boolean

export const isGlob = (entry: string): boolean => entry.includes('*') || entry.includes('?')

/** For a glob that matches an entry as text: it covers the entry, unless its `?` may have stood for that one's `*`. */
export const globCovers = (wider: string, entry: string): boolean =>
  !(wider.includes('?') && entry.includes('*'))

// Many routes have the same globs, and a write compiles those of every route that it bears on.
const automata = new LRUCache<string, ReturnType<typeof globAutomaton>>({
  maxSize: 200_000,
  sizeCalculation: (_, globs) => 100 + globs.length,
  memoMethod: (globs) => globAutomaton(JSON.parse(globs)),
})

/** Gives the entries that match a name. Plain names cost one lookup however many there are. */
export function compileEntries(entries: Iterable<string>): (name: string) => string[] {
  const [globs, names] = partition([...new Set(entries)], isGlob)
  const plain = new Set(names)
  const matching = globs.length > 0 ? automata.memo(JSON.stringify(globs)) : () => []
  return (name) => (plain.has(name) ? [name, ...matching(name)] : matching(name))
}

/** Those of the names and globs that may match a tool which the offered ones do not. */
export function entriesBeyond(offered: string[], asked: string[]): string[] {
  const matching = compileEntries(offered)
  const same = new Set(offered)
  return asked.filter(
    (entry) => !same.has(entry) && !matching(entry).some((wider) => globCovers(wider, entry)),
  )
}

/** The entries that none of these names matches. */
export function unmatchedEntries(
  entries: Iterable<string>,
  names: string[],
  matching: (name: string) => string[],
): string[] {
  const unmatched = new Set(entries)
  for (const name of names) for (const entry of matching(name)) unmatched.delete(entry)
  return [...unmatched]
}

/** `*` is any run of characters and `?` exactly one; all else is literal. */
export function compileGlob(glob: string): Matcher {
  const matching = compileEntries([glob])
  return (name) => matching(name).length > 0
}

export const lengthOf = (texts: Iterable<string>): number =>
  [...texts].reduce((sum, { length }) => sum + length, 0)

/** The most that matching these can cost, counted in comparisons of an ordinary name with an ordinary glob. */
export const matchingCost = (entries: string[], names: string[]): number => {
  const globs = entries.filter(isGlob)
  return Math.max(globs.length * names.length, (lengthOf(globs) * lengthOf(names)) / 1024)
}
