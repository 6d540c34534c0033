// Messages pass through as text, a level at a time. So no number is rounded, and a large result is never parsed.
import { outlineJson, sourceOf } from '@toolplane/gateway-protocol'

/** An object's members, each as JSON text. */
export type Fields = Record<string, string | undefined>

export const json = (value: unknown): string => JSON.stringify(value)

/** Anything but an object has none. The text must be known to be JSON. */
export function fieldsOf(text: string | undefined): Fields {
  if (text === undefined) return {}
  const { members = [] } = outlineJson(text, 1, 'note')
  return Object.fromEntries([...members].map(([key, node]) => [key, sourceOf(text, node)]))
}

export const itemsOf = (text: string | undefined): string[] =>
  text === undefined ? [] : (outlineJson(text, 1, 'note').items?.map((node) => sourceOf(text, node)) ?? [])

export const stringOf = (text: string | undefined): string | undefined =>
  text?.startsWith('"') ? JSON.parse(text) : undefined

export function objectText(fields: Fields): string {
  let text = ''
  for (const [key, value] of Object.entries(fields)) if (value !== undefined) text += `,${json(key)}:${value}`
  return `{${text.slice(1)}}`
}

/** Edits the value at a path, where `*` stands for each item of a list. A path that leads nowhere changes nothing. */
export function editAt(text: string, path: string[], edit: (text: string) => string): string {
  const [step, ...rest] = path
  if (step === undefined) return edit(text)
  if (step === '*')
    return text.startsWith('[') ? `[${itemsOf(text).map((item) => editAt(item, rest, edit))}]` : text
  const fields = fieldsOf(text)
  const value = fields[step]
  return value === undefined ? text : objectText({ ...fields, [step]: editAt(value, rest, edit) })
}

export const editStringAt = (text: string, path: string[], edit: (value: string) => string): string =>
  editAt(text, path, (found) => (found.startsWith('"') ? json(edit(JSON.parse(found))) : found))
