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

  setAll(other: LayeredMap<Value>): void {
    for (const key of other.keys()) this.#own.set(key, other.get(key))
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

type Edit<Value> = [edit: 'add' | 'delete', value: Value]

/** The same for a reverse index. An edited key's set is copied only once it is read, since it may hold every route. */
export class LayeredMultiMap<Value> {
  readonly #own = new MultiMap<Value>()
  /** For each edited key, the edits that wait for the copy. */
  readonly #edited = new Map<string, Edit<Value>[] | 'copied'>()
  readonly #base?: LayeredMultiMap<Value>

  constructor(base?: LayeredMultiMap<Value>) {
    this.#base = base
  }

  get(key: string): ReadonlySet<Value> {
    const edits = this.#edited.get(key)
    if (!this.#base || edits === 'copied') return this.#own.get(key)
    if (!edits) return this.#base.get(key)
    this.#edited.set(key, 'copied')
    for (const held of this.#base.get(key)) this.#own.add(key, held)
    for (const [edit, value] of edits) this.#own[edit](key, value)
    return this.#own.get(key)
  }

  /** In a fork, some of them may have no values left. */
  keys(): Iterable<string> {
    return this.#base ? new Set([...this.#base.keys(), ...this.#edited.keys()]) : this.#own.keys()
  }

  edit(edit: Edit<Value>[0], key: string, value: Value): void {
    const edits = this.#base ? this.#edited.get(key) : 'copied'
    if (edits === 'copied') this.#own[edit](key, value)
    else if (edits) edits.push([edit, value])
    else this.#edited.set(key, [[edit, value]])
  }
}
