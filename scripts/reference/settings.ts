import { processSettings } from '@toolplane/cli/process-settings'
import { services } from '@toolplane/cli/services'
import { groupBy, sortBy, upperFirst } from 'es-toolkit'
import { z } from 'zod'
import { code, page, table } from './markdown.ts'

export interface Setting {
  reader: string
  name: string
  fallback: string
  meaning: string
}

const everyProcess = 'Every `serve` process'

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
    ...settingsIn(everyProcess, processSettings),
    ...loaded.flatMap(({ name, settings }) => settingsIn(name, settings)),
  ]
}

const introduction = `Set these environment variables when you [run the services yourself](install.md#your-own-processes). Separate the items of a list with
commas. In the chart, each service's \`env\` takes them. A bad value stops a service at its start. Some names come from
[CAIPE](caipe.md), an agent platform whose bridge Toolplane can replace.

\`\`\`sh
LOG_LEVEL=debug NATS_URL=nats://127.0.0.1:4222 toolplane serve catalog-prober
\`\`\``

const caipeMark = 'CAIPE profile: '

function headingOf(copies: Setting[]): string {
  if (copies.some(({ meaning }) => meaning.startsWith(caipeMark))) return "authz-bridge, in CAIPE's profile"
  if (copies.some(({ name }) => name === 'NATS_URL')) return 'Every service that uses NATS'
  return copies.map(({ reader }) => reader).join(', ')
}

/** The most widely shared come first. */
const rank = ([copies = []]: Setting[][]) => (copies[0]?.reader === everyProcess ? -Infinity : -copies.length)

/** Settings are grouped by the services that read them, so that a shared one is stated once. */
export function settingsPage(settings: Setting[]): string {
  const copies = groupBy(settings, ({ name, fallback, meaning }) => [name, fallback, meaning].join('\n'))
  const groups = groupBy(Object.values(copies), (same) =>
    same.map(({ reader, meaning }) => [reader, meaning.startsWith(caipeMark)]).join(),
  )
  const cells = ({ name, fallback, meaning }: Setting) => [
    code(name),
    fallback,
    upperFirst(meaning.replace(caipeMark, '')),
  ]
  return page(
    'Settings',
    'settings.ts',
    introduction,
    ...sortBy(Object.values(groups), [rank]).flatMap((group) => [
      `## ${headingOf(group[0] ?? [])}`,
      table(
        ['Variable', 'Default', 'Meaning'],
        group.flatMap((same) => same.slice(0, 1).map(cells)),
      ),
    ]),
  )
}
