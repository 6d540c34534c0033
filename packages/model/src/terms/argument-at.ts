import { isRecord } from '../field-path.ts'

const fieldOf = (value: unknown, name: string): unknown =>
  isRecord(value) && Object.hasOwn(value, name) ? value[name] : undefined

/** A list on the way gives a list of what its items hold. */
function valueAt(value: unknown, [name, ...rest]: string[]): unknown {
  if (name === undefined) return value
  if (!Array.isArray(value)) return valueAt(fieldOf(value, name), rest)
  const found = value.map((item) => valueAt(item, [name, ...rest])).filter((item) => item !== undefined)
  return found.length > 0 ? found : undefined
}

/** One of a call's arguments, by a name in which a dot reaches into an object. */
export const argumentAt = (given: unknown, name: string): unknown =>
  valueAt(given, name.split('.')) ?? fieldOf(given, name)
