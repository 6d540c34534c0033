import { plainMessage } from '@toolplane/model/schemaless'
import { z } from 'zod'

export type Environment = Readonly<Record<string, string | undefined>>

export class SettingsError extends Error {}

/** An empty variable counts as unset. Messages never quote a value, which may be a secret. */
export function readSettings<Settings extends z.ZodObject>(
  schema: Settings,
  environment: Environment,
): z.output<Settings> {
  const given = Object.fromEntries(
    Object.keys(schema.shape).map((name) => [name, environment[name]?.trim() || undefined]),
  )
  const result = schema.safeParse(given, {
    error: (issue) => (issue.input === undefined ? 'must be set' : plainMessage(issue)),
  })
  if (result.success) return result.data
  throw new SettingsError(
    result.error.issues.map(({ path, message }) => `${path.join('.')}: ${message}`).join('\n'),
  )
}

export interface Address {
  host: string
  port: number
}

export const formatAddress = ({ host, port }: Address): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`

/** The forms that settings take. Give one a default with `.prefault(text)`. */
export const setting = {
  url: z.url(),
  flag: z.stringbool(),
  count: z.coerce.number().int().min(0),
  seconds: z.coerce.number().positive(),
  list: z.string().transform((text) => text.split(',').flatMap((item) => item.trim() || [])),
  address: z
    .string()
    .regex(/^.+:\d{1,5}$/, 'must be host:port')
    .transform((text): Address => {
      const colon = text.lastIndexOf(':')
      return { host: text.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(text.slice(colon + 1)) }
    }),
  json: <Value extends z.ZodType>(value: Value) =>
    z
      .string()
      .transform((text, context): unknown => {
        try {
          return JSON.parse(text)
        } catch {
          context.addIssue({ code: 'custom', message: 'must be JSON' })
          return z.NEVER
        }
      })
      .pipe(value),
}
