// Plain arrays, since most hold one word, and a typed array takes 200 bytes before its first.
const wordsFor = (bits: number): number[] => new Array((bits + 31) >>> 5).fill(0)

function setBits(words: number[], bits: number[]): number[] {
  for (const bit of bits) words[bit >>> 5] = (words[bit >>> 5] as number) | (1 << bit)
  return words
}

/** A glob has one state before its first character, and one after each that is not a star. */
function statesOf(globs: string[]) {
  const starts: number[] = []
  const stars: number[] = []
  const anything: number[] = []
  const literals = new Map<number, number[]>()
  const ends = new Map<number, string>()
  let state = 0
  for (const glob of globs) {
    starts.push(state)
    for (const character of glob) {
      const code = character.codePointAt(0) as number
      if (character === '*') stars.push(state)
      else if (character === '?') anything.push(++state)
      else if (!literals.get(code)?.push(++state)) literals.set(code, [++state])
    }
    ends.set(state++, glob)
  }
  return { count: state, starts, stars, anything, literals, ends }
}

/**
 * Gives the globs that match a name, in their order. All run side by side, one bit for each state ("shift-and"),
 * so whatever they hold, a character of the name costs one step for every 32 characters of glob.
 */
export function globAutomaton(globs: string[]): (name: string) => string[] {
  const { count, literals, ends, ...states } = statesOf(globs)
  const maskOf = (bits: number[]) => setBits(wordsFor(count), bits)
  const starts = maskOf(states.starts)
  const stars = maskOf(states.stars)
  const anything = maskOf(states.anything)
  const finals = maskOf([...ends.keys()])
  const words = starts.length

  // A mask for every character would take memory by the square of the globs' length, so rare ones get none.
  const masks = new Map<number, number[]>()
  for (const [code, bits] of literals) {
    if (bits.length * 8 < words) continue
    masks.set(code, setBits(anything.slice(), bits))
    literals.delete(code)
  }

  /** The states that this character may enter. */
  function enteredBy(code: number): number[] {
    const bits = literals.get(code)
    return bits ? setBits(anything.slice(), bits) : (masks.get(code) ?? anything)
  }

  return (name) => {
    const active = starts.slice()
    for (let at = 0; at < name.length; at++) {
      const code = name.codePointAt(at) as number
      if (code > 0xffff) at++
      if (!step(active, enteredBy(code), stars)) return []
    }
    const found: string[] = []
    for (let word = 0; word < active.length; word++) {
      for (let bits = (active[word] as number) & (finals[word] as number); bits !== 0; bits &= bits - 1)
        found.push(ends.get(word * 32 + 31 - Math.clz32(bits & -bits)) as string)
    }
    return found
  }
}

/** Moves each state on by one where it may, and keeps those at a star. Says whether any is left. */
function step(active: number[], entered: number[], stars: number[]): boolean {
  let carry = 0
  let left = 0
  for (let word = 0; word < active.length; word++) {
    const was = active[word] as number
    const now = (((was << 1) | carry) & (entered[word] as number)) | (was & (stars[word] as number))
    active[word] = now
    left |= now
    carry = was >>> 31
  }
  return left !== 0
}
