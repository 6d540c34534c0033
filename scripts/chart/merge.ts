import { isEqual, isPlainObject, uniq } from 'es-toolkit'
import { choices, mark, type Variant } from './variants.ts'

/** What stands at one place of a file, in each variant that has that place. */
type Values = Map<Variant, unknown>

/** Writes a variant's string, number or list of them as a template. */
export type Express = (value: unknown, variant: Variant) => string

/** An item of a list, in whose place the chart puts each item of the input that it names. */
export class Each {
  constructor(readonly input: string) {}
}

const indent = (text: string) => text.replace(/^/gm, '  ')

const isEmpty = (value: unknown) => !value || (typeof value === 'object' && Object.keys(value).length === 0)

function conditionFor(input: string, values: unknown[]): string {
  const named = values.filter((value) => !isEmpty(value)).map((value) => JSON.stringify(value))
  const tests = [
    ...(named.length > 0
      ? [named[0] === 'true' || mark.test(`${named}`) ? `.${input}` : `eq .${input} ${named.join(' ')}`]
      : []),
    ...(named.length < values.length ? [`not .${input}`] : []),
  ]
  return tests.length > 1 ? `or (${tests.join(') (')})` : tests.join()
}

/** Each variant's text, under conditions on only those inputs that change it. */
function choose(texts: Map<Variant, string>): string {
  if (new Set(texts.values()).size === 1) return [...texts.values()][0] as string
  const input = Object.keys(choices).find((input) =>
    [...texts].some(([variant, text]) => (texts.get(variant.nearest.get(input) ?? variant) ?? text) !== text),
  )
  if (!input) throw new Error(`no input tells these apart: ${uniq([...texts.values()]).join(' ')}`)
  const branches = new Map<string, unknown[]>()
  for (const value of choices[input] ?? []) {
    const some = new Map([...texts].filter(([{ inputs }]) => inputs[input] === value))
    const text = some.size > 0 && choose(some)
    if (text !== false) branches.set(text, [...(branches.get(text) ?? []), value])
  }
  // The first choice may be a placeholder, which no condition can name.
  const [usual = '', ...others] = branches.keys()
  const tests = others.map((text) => conditionFor(input, branches.get(text) ?? []))
  if (others.length === 1 && others[0] === '') {
    const opposite = `not (${tests[0]})`
      .replace(/^not \(not (\S+)\)$/, '$1')
      .replace(/^not \(eq (\S+ \S+)\)$/, 'ne $1')
    return `{{- if ${opposite} }}\n${usual}\n{{- end }}`
  }
  const lines = others.flatMap((text, index) => [`{{- ${index ? 'else if' : 'if'} ${tests[index]} }}`, text])
  return [...lines, usual && `{{- else }}\n${usual}`, '{{- end }}'].filter(Boolean).join('\n')
}

/** A variant whose value is only passed through is written as the one with the placeholder, and needs no condition. */
function plainest(variant: Variant, values: Values): Variant {
  const bare = (value: unknown) => JSON.stringify(value)?.replace(/^"|"$/g, '')
  for (const [input, other] of variant.nearest) {
    const [placeholder, given] = [bare(other.inputs[input]), bare(variant.inputs[input])]
    if (!placeholder || !given || !mark.test(placeholder)) continue
    if (bare(values.get(other))?.replaceAll(placeholder, given) === bare(values.get(variant)))
      return plainest(other, values)
  }
  return variant
}

/** A list's items by their names, so that one which a variant lacks does not shift the rest. */
function byName(values: Values): Values {
  const nameOf = (item: { name?: string }) => (item instanceof Each ? item.input : item.name)
  const lists = [...values.values()] as object[][]
  const order = lists[0]?.map(nameOf) ?? []
  const followsOrder = (names: unknown[]) =>
    isEqual(
      names,
      uniq(order).filter((name) => name && names.includes(name)),
    )
  if (!lists.every((list) => followsOrder(list.map(nameOf)))) return values
  return new Map(
    Array.from(values, ([variant, list]) => [
      variant,
      order.map((name) => (list as object[]).find((item) => nameOf(item) === name)),
    ]),
  )
}

/** Objects, and lists of them, are merged entry by entry, so that each condition covers as little as it can. */
function merge(values: Values, express: Express): (variant: Variant) => string {
  const all = [...values.values()]
  const isInput = Object.values(choices).some((given) =>
    given.some((one) => isEqual(one, all[0]) && !isEmpty(one)),
  )
  const isList = !isInput && all.every(Array.isArray) && all.flat().some((item) => typeof item === 'object')
  const isMap =
    all.every(isPlainObject) && !all.some((value) => Object.keys(value).some((key) => mark.test(key)))
  if (!isList && !isMap) {
    return (variant) => {
      const plain = plainest(variant, values)
      return express(values.get(plain), plain)
    }
  }
  const aligned = isList ? byName(values) : values
  const entries = uniq([...aligned.values()].flatMap((value) => Object.keys(value as object))).map((key) => {
    const inner: Values = new Map()
    for (const [variant, value] of aligned) {
      const item = (value as Record<string, unknown>)[key]
      if (item !== undefined) inner.set(variant, item)
    }
    const [first] = inner.values()
    if (first instanceof Each) return `{{- range .${first.input} }}\n{{ toJson . }},\n{{- end }}`
    if (inner.size === 0) return ''
    const textOf = merge(inner, express)
    const label = isList ? '' : `${/^\w+$/.test(key) ? key : JSON.stringify(key)}: `
    return choose(
      new Map([...values.keys()].map((one) => [one, inner.has(one) ? `${label}${textOf(one)},` : ''])),
    )
  })
  const [open, close] = isList ? '[]' : '{}'
  const lines = entries.filter(Boolean).join('\n')
  const inline = `${open}${lines.replaceAll('\n', ' ').slice(0, -1)}${close}`
  const text = inline.length <= 90 && !inline.includes('{{-') ? inline : `${open}\n${indent(lines)}\n${close}`
  return () => text
}

/** One template, in YAML's flow style, that gives each variant its own object. */
export const mergeVariants = (values: Map<Variant, object>, express: Express): string =>
  merge(values, express)([...values.keys()][0] as Variant)
