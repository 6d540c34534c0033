/** One request's part of a quota. */
export interface Holding {
  /** Says whether there is room. If not, it holds what it held. Setting 0 lets go. */
  set(amount: number): boolean
}

/** Bounds what callers hold at once, each and together, so that none can crowd the others out. */
export class Quota {
  readonly #held = new Map<string, number>()
  total = 0

  constructor(
    readonly perCaller: number,
    readonly overall: number,
    /** There is always room for a holding up to this. */
    readonly small = 0,
  ) {}

  open(owner: string): Holding {
    let own = 0
    return {
      set: (amount) => {
        const more = amount - own
        if (more === 0) return true
        const held = (this.#held.get(owner) ?? 0) + more
        const full = held > this.perCaller || this.total + more > this.overall
        if (full && more > 0 && amount > this.small) return false
        if (held > 0) this.#held.set(owner, held)
        else this.#held.delete(owner)
        this.total += more
        own = amount
        return true
      },
    }
  }
}
