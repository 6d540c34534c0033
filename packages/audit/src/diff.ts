import type { FieldChange } from '@toolplane/api'
import type { Change, Stored } from '@toolplane/model'
import { type FieldPath, formatPath, isRecord } from '@toolplane/model'
import { isEqual, omit, union } from 'es-toolkit'
import stringify from 'safe-stable-stringify'

const fieldsOf = (value: unknown) => (value === undefined ? {} : isRecord(value) ? value : undefined)

const identity = (item: unknown) => (typeof item === 'object' && item ? stringify(item) : item)

/** A long list mostly changes in one place, so only what lies between the two lists' common ends is looked for. */
function lacking(list: unknown[], other: unknown[]): unknown[] {
  const start = list.findIndex((item, at) => item !== other[at])
  const end = list.findLastIndex((item, at) => item !== other[at + other.length - list.length]) + 1
  const between = start < 0 ? [] : list.slice(start, end)
  const missing = new Set(between.map(identity))
  for (const item of missing.size > 0 ? other : []) missing.delete(identity(item))
  return between.filter((item) => missing.has(identity(item)))
}

function differences(before: unknown, after: unknown, path: FieldPath): FieldChange[] {
  if (isEqual(before, after)) return []
  const [was, now] = [fieldsOf(before), fieldsOf(after)]
  if (was && now) {
    const own = (fields: Record<string, unknown>, key: string) =>
      Object.hasOwn(fields, key) ? fields[key] : undefined
    return union(Object.keys(was), Object.keys(now))
      .sort()
      .flatMap((key) => differences(own(was, key), own(now, key), [...path, key]))
  }
  const field = formatPath(path)
  if (Array.isArray(before) && Array.isArray(after)) {
    const [added, removed] = [lacking(after, before), lacking(before, after)]
    if (added.length + removed.length > 0) return [{ field, added, removed }]
  }
  return [{ field, before, after }]
}

const content = (object?: Stored) =>
  object && omit(object, ['kind', 'namespace', 'name', 'generation', 'revision', 'createdAt', 'source'])

export const diffOf = ({ before, after }: Pick<Change, 'before' | 'after'>): FieldChange[] =>
  differences(content(before), content(after), [])
