import stringify from 'safe-stable-stringify'

/** At an index of the earlier list, some items give way to others. It keeps both, so that it can be undone. */
export type Splice = [at: number, removed: unknown[], added: unknown[]]

const identity = (item: unknown) => (typeof item === 'string' ? item : stringify(item))

/** Splices, in order, that turn one list into the other. They are few unless items have changed places. */
export function splicesBetween(before: unknown[], after: unknown[]): Splice[] {
  const [old, now] = [before.map(identity), after.map(identity)]
  let start = 0
  while (start < old.length && old[start] === now[start]) start++
  while (old.length > start && now.length > start && old.at(-1) === now.at(-1)) {
    old.pop()
    now.pop()
  }
  const ahead = new Set(old.slice(start))
  const splices: Splice[] = []
  for (let from = start, to = start; from < old.length || to < now.length; from++, to++) {
    const splice: Splice = [from, [], []]
    while (old[from] !== now[to]) {
      const isNew = to < now.length && !ahead.has(now[to])
      if (isNew || from === old.length) splice[2].push(after[to++])
      else {
        ahead.delete(old[from])
        splice[1].push(before[from++])
      }
    }
    if (splice[1].length + splice[2].length > 0) splices.push(splice)
    ahead.delete(old[from])
  }
  return splices
}

export function redo(list: unknown[], splices: Splice[]): unknown[] {
  const pieces: unknown[][] = []
  let done = 0
  for (const [at, removed, added] of splices) {
    pieces.push(list.slice(done, at), added)
    done = at + removed.length
  }
  return ([] as unknown[]).concat(...pieces, list.slice(done))
}

export function undo(list: unknown[], splices: Splice[]): unknown[] {
  let shift = 0
  const inverse = splices.map(([at, removed, added]): Splice => {
    const moved = at + shift
    shift += added.length - removed.length
    return [moved, added, removed]
  })
  return redo(list, inverse)
}
