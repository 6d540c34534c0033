import { MultiMap } from '../multi-map.ts'

/** A map whose writes leave the map beneath it alone. */
export class LayeredMap<Value> {
  readonly #own = new Map<string, Value | undefined>()
  readonly #base?: LayeredMap<Value>

  constructor(base?: LayeredMap<Value>) {
    this.#base = base
  }

  get(key: string): Value | undefined {
    return this.#base && !this.#own.has(key) ? this.#base.get(key) : this.#own.get(key)
  }

  set(key: string, value: Value): void {
    this.#own.set(key, value)
  }

  delete(key: string): void {
    if (this.#base) this.#own.set(key, undefined)
    else this.#own.delete(key)
  }

  *keys(): Generator<string> {
    for (const key of this.#base?.keys() ?? []) if (!this.#own.has(key)) yield key
    for (const [key, value] of this.#own) if (value !== undefined) yield key
  }

  values(): Iterable<Value> {
    return this.#base
      ? Array.from(this.keys(), (key) => this.get(key) as Value)
      : (this.#own.values() as Iterable<Value>)
  }
}

/** The same for a reverse index. A key's set is copied when it is first written. */
export class LayeredMultiMap<Value> {
  readonly #own = new MultiMap<Value>()
  readonly #copied = new Set<string>()
  readonly #base?: LayeredMultiMap<Value>

  constructor(base?: LayeredMultiMap<Value>) {
    this.#base = base
  }

  get(key: string): ReadonlySet<Value> {
    return this.#base && !this.#copied.has(key) ? this.#base.get(key) : this.#own.get(key)
  }

  *keys(): Generator<string> {
    for (const key of this.#base?.keys() ?? []) if (!this.#copied.has(key)) yield key
    yield* this.#own.keys()
  }

  edit(edit: 'add' | 'delete', key: string, value: Value): void {
    if (this.#base && !this.#copied.has(key)) {
      this.#copied.add(key)
      for (const held of this.#base.get(key)) this.#own.add(key, held)
    }
    this.#own[edit](key, value)
  }
}
