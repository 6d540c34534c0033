import { processSettings } from '@toolplane/cli/process-settings'
import { services } from '@toolplane/cli/services'
import { groupBy } from 'es-toolkit'
import { z } from 'zod'
import { code, page, table } from './markdown.ts'

export interface Setting {
  reader: string
  name: string
  fallback: string
  meaning: string
}

function settingsIn(reader: string, { shape }: z.ZodObject): Setting[] {
  return Object.entries<z.ZodType>(shape).map(([name, type]) => {
    const { description = '', enum: choices } = z.toJSONSchema(type, { io: 'input', unrepresentable: 'any' })
    const given = type instanceof z.ZodDefault || type instanceof z.ZodPrefault ? type.def.defaultValue : ''
    const fallback = given === '' ? '' : code(given)
    const meaning = choices ? `${description} One of ${choices.map(code).join(', ')}.` : description
    return { reader, name, fallback: type.safeParse(undefined).success ? fallback : 'required', meaning }
  })
}

export async function allSettings(): Promise<Setting[]> {
  const loaded = await Promise.all(Object.values(services).map((load) => load()))
  return [
    ...settingsIn('Every process', processSettings),
    ...loaded.flatMap(({ name, settings }) => settingsIn(name, settings)),
  ]
}

const introduction = `\`toolplane serve\` reads its settings from the environment, and an empty variable counts as unset. A bad value stops it at
start with the variable's name. Lists are separated by commas. [The command](command.md) has the variables of \`dev\` and of the
client commands.

The bridge's list covers both of its profiles, and each reads only its own: see [replacing CAIPE's bridge](caipe-bridge.md).`

export function settingsPage(settings: Setting[]): string {
  const copies = groupBy(settings, ({ name, fallback, meaning }) => [name, fallback, meaning].join('\n'))
  const rows = Object.values(copies).flatMap(([first, ...others]) =>
    first ? { ...first, readers: [first, ...others].map(({ reader }) => reader) } : [],
  )
  const cells = ({ name, fallback, meaning }: Setting) => [code(name), fallback, meaning]
  const headings = ['Variable', 'Default', 'Meaning']
  const shared = rows.filter(({ readers }) => readers.length > 1)
  const own = groupBy(
    rows.filter(({ readers }) => readers.length === 1),
    ({ reader }) => reader,
  )
  return page(
    'Settings',
    'settings.ts',
    introduction,
    '## Shared by several services',
    table(
      [...headings, 'Read by'],
      shared.map((row) => [...cells(row), row.readers.join(', ')]),
    ),
    ...Object.entries(own).flatMap(([reader, list]) => [`## ${reader}`, table(headings, list.map(cells))]),
  )
}
