const none: ReadonlySet<never> = new Set()

/** A reverse index: each key has a set of values, and a key with none takes no memory. */
export class MultiMap<Value> {
  readonly #sets = new Map<string, Set<Value>>()

  get(key: string): ReadonlySet<Value> {
    return this.#sets.get(key) ?? none
  }

  keys(): Iterable<string> {
    return this.#sets.keys()
  }

  add(key: string, value: Value): void {
    const values = this.#sets.get(key)
    if (values) values.add(value)
    else this.#sets.set(key, new Set<Value>().add(value))
  }

  delete(key: string, value: Value): void {
    const values = this.#sets.get(key)
    values?.delete(value)
    if (values?.size === 0) this.#sets.delete(key)
  }
}
