const slotsPerPeriod = 20

/**
 * The calls of one caller under one limit, in a period that slides. Calls that are close in time share a slot, which
 * counts until its last call is a period old. So memory is constant, and no period holds more calls than were allowed.
 */
export class Counter {
  /** The time of a slot's last call and its number of calls, by turns, oldest first. */
  #slots: number[] = []
  #total = 0
  /** This bridge's calls that others may not have heard of yet. */
  unconfirmed = 0

  constructor(
    readonly key: string,
    readonly periodMs: number,
  ) {}

  total(now: number): number {
    while ((this.#slots[0] ?? Infinity) <= now - this.periodMs)
      this.#total -= this.#slots.splice(0, 2)[1] ?? 0
    return this.#total
  }

  add(now: number, calls: number): void {
    const width = this.periodMs / slotsPerPeriod
    this.#total = this.total(now) + calls
    const at = this.#slots.length - 2
    if (at >= 0 && Math.floor((this.#slots[at] ?? 0) / width) === Math.floor(now / width)) {
      this.#slots[at] = now
      this.#slots[at + 1] = (this.#slots[at + 1] ?? 0) + calls
    } else this.#slots = this.#slots.concat(now, calls)
  }

  /** Until it holds fewer calls than this. */
  waitMs(now: number, calls: number): number {
    let [left, free] = [this.total(now), now]
    for (let at = 0; left >= calls; at += 2) {
      left -= this.#slots[at + 1] ?? left
      free = (this.#slots[at] ?? now) + this.periodMs
    }
    return free - now
  }

  /** With ages for times, since no two bridges need agree on the time. */
  share(now: number): number[] {
    return this.#slots.map((value, at) => (at % 2 ? value : Math.round(now - value)))
  }

  /** Both have heard of much the same calls, so the larger count stands, and not their sum. */
  adopt(now: number, shared: number[]): void {
    const total = shared.reduce((sum, value, at) => sum + (at % 2 ? value : 0), 0)
    if (total <= this.total(now)) return
    this.#slots = shared.map((value, at) => (at % 2 ? value : now - value))
    this.#total = total
  }
}
