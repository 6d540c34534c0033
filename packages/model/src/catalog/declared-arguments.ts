import { isRecord } from '../field-path.ts'
import { limits } from '../limits.ts'

/** An argument's dotted name. A dot in its own key is escaped, so that it cannot pass for one inside an object. */
export const argumentName = (within: string, key: string): string =>
  (within && `${within}.`) + (/[.\\]/.test(key) ? key.replace(/[.\\]/g, '\\$&') : key)

/** Postgres takes no NUL. */
export const isArgumentName = (name: string): boolean =>
  name !== '' &&
  name.isWellFormed() &&
  !name.includes('\0') &&
  new TextEncoder().encode(name).length <= limits.argumentNameBytes

function referred(root: unknown, reference: unknown): unknown {
  if (typeof reference !== 'string' || !/^#(\/|$)/.test(reference)) return undefined
  const keys = reference.split('/').slice(1)
  return keys.reduce<unknown>((part, key) => {
    const name = key.replaceAll('~1', '/').replaceAll('~0', '~')
    return isRecord(part) && Object.hasOwn(part, name) ? part[name] : undefined
  }, root)
}

/** The schemas that describe the same value, or each item of it. */
const alternatives = (root: unknown, schema: Record<string, unknown>): unknown[] =>
  [referred(root, schema.$ref), schema.items, schema.anyOf, schema.oneOf, schema.allOf].flat()

/** What an input schema declares, outermost first. A name that is left out for a limit can only refuse a call. */
export function declaredArguments(root: unknown): string[] {
  const names = new Set<string>()
  let steps: number = limits.schemaPartsPerTool
  let level: [name: string, schema: unknown][] = [['', root]]
  for (let depth = 0; depth < limits.argumentDepth; depth++) {
    const next: typeof level = []
    for (const [within, first] of level) {
      // A set also visits what is added to it, and ends a circle of references.
      const schemas = new Set([first])
      for (const schema of schemas) {
        if (!isRecord(schema) || steps-- <= 0) continue
        for (const other of alternatives(root, schema).slice(0, steps)) schemas.add(other)
        const properties = isRecord(schema.properties) ? schema.properties : {}
        // Sorted, since the same definition may be listed with its keys in any order.
        for (const key of names.size < limits.argumentsPerTool ? Object.keys(properties).sort() : []) {
          const name = argumentName(within, key)
          if (!key || !isArgumentName(name) || names.size >= limits.argumentsPerTool) continue
          names.add(name)
          next.push([name, properties[key]])
        }
      }
    }
    level = next
  }
  return [...names]
}
