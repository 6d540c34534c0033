import { createHash } from 'node:crypto'

/** The same seed gives the same choices. */
export function seeded(seed: string) {
  let count = 0
  const fraction = () => createHash('md5').update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32
  const between = (low: number, high: number) => low + Math.floor(fraction() * (high - low))
  return {
    between,
    chance: (probability: number) => fraction() < probability,
    pick: <Item>(items: readonly Item[]): Item => items[between(0, items.length)],
  }
}

export type Random = ReturnType<typeof seeded>
