import { z } from 'zod'
import {
  type ListedServer,
  type LocalCommand,
  type Remote,
  type Surroundings,
  Unusable,
} from './listed-server.ts'
import { maskKeys, maskWords, namesKey } from './mask-keys.ts'
import { readMcpRemote } from './mcp-remote.ts'
import { readRemote } from './read-remote.ts'
import type { Variables } from './variables.ts'

const text = z.union([z.string(), z.number(), z.boolean()], 'must be text').transform(String)
const names = z.array(z.string()).optional()

const entrySchema = z.looseObject({
  type: z.string().optional(),
  url: z.string().optional(),
  headers: z.record(z.string(), text).nullish(),
  command: z.string().optional(),
  args: z.array(text).nullish(),
  env: z.record(z.string(), text.nullable()).nullish(),
  envFile: z.string().optional(),
  cwd: z.string().optional(),
  // Each of these takes something away, so none may pass unread.
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
  sandboxEnabled: z.boolean().optional(),
  tools: names,
  includeTools: names,
  disabledTools: names,
  excludeTools: names,
})

export type Entry = z.input<typeof entrySchema>
type Found = Pick<ListedServer, 'remote' | 'command' | 'allow' | 'deny' | 'envFile' | 'notes'>

/** VS Code tries both transports for `http`, so that is left for the probe to find. */
const transports = new Map<string, Remote['transport']>([
  ['', undefined],
  ['http', undefined],
  ['streamablehttp', 'http'],
  ['sse', 'sse'],
])

/** These choose what code a command runs, so whoever confirms the command must see their values. */
const choosesCode =
  /^(PATH|HOME|ENV|BASH_ENV|SHELL|(LD|DYLD|NODE|NPM_CONFIG|UV|PIP|DOCKER|GIT|DOTNET)_.*|(PYTHON|RUBY|PERL|_?JAVA_|JDK_).*)$/i

/** Names the field, and never its value. */
export function parsed<Schema extends z.ZodType>(schema: Schema, value: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(value)
  const [issue] = error?.issues ?? []
  if (issue) throw new Unusable(`${issue.path.join('.') || 'its entry'}: ${issue.message}`)
  return data as z.output<Schema>
}

const notRead = (fields: string[]) => (fields.length > 0 ? [`not read: ${maskKeys(fields.join(', '))}`] : [])

function readCommand(entry: z.output<typeof entrySchema>, variables: Variables, surroundings: Surroundings) {
  const inWorkspace = (path: string) => (path.startsWith('/') ? path : `${surroundings.workspace}/${path}`)
  const fromFile = entry.envFile
    ? surroundings.readEnvFile(inWorkspace(variables.expand(entry.envFile).value))
    : {}
  if (!fromFile) throw new Unusable('its envFile cannot be read')
  const given = new Map(Object.entries(fromFile).map(([name, value = '']) => [name, { value, shown: value }]))
  for (const [name, value] of Object.entries(entry.env ?? {})) {
    if (value === null) given.delete(name)
    else given.set(name, variables.expand(value))
  }
  // The shell that starts it would drop any other.
  if ([...given.keys()].some((name) => !/^[A-Za-z_]\w*$/.test(name)))
    throw new Unusable('the names of its environment variables must be letters, digits and underscores')
  const env = Object.fromEntries(Array.from(given, ([name, { value }]) => [name, value]))
  const words = [entry.command ?? '', ...(entry.args ?? [])].map((word) => variables.expand(word, given))
  const cwd = variables.expand(entry.cwd ?? surroundings.workspace)
  const shownValue = (name: string, value: string) =>
    choosesCode.test(name) && !namesKey(name) ? maskKeys(value) : undefined
  return {
    words: words.map(({ value }) => value),
    cwd: inWorkspace(cwd.value),
    env,
    shown: {
      words: maskWords(words.map(({ shown }) => shown)),
      cwd: cwd.shown,
      env: Array.from(given, ([name, { shown }]) => [name, shownValue(name, shown)]),
    },
  } satisfies LocalCommand
}

/** Reads one member of `mcpServers` or `servers`. */
export function readEntry(value: unknown, variables: Variables, surroundings: Surroundings): Found {
  const entry = parsed(entrySchema, value)
  if (entry.disabled || entry.enabled === false) throw new Unusable('it is disabled')
  if (entry.sandboxEnabled) throw new Unusable('it asks for a sandbox, and would run without one')
  const type = (entry.type ?? '').toLowerCase().replace(/[-_\s]/g, '')
  const unread = Object.keys(entry).filter((field) => !Object.hasOwn(entrySchema.shape, field))
  const allow = entry.includeTools ?? entry.tools
  if (allow?.length === 0) throw new Unusable('it allows no tool')
  const denied = [...(entry.disabledTools ?? []), ...(entry.excludeTools ?? [])]
  const found = (more: Partial<Found>, deny = denied): Found => ({
    ...more,
    ...(allow && { allow }),
    ...(deny.length > 0 && { deny }),
    notes: [...(more.notes ?? []), ...notRead(unread)],
  })

  if (entry.command && (['stdio', 'local'].includes(type) || (!type && !entry.url))) {
    const command = readCommand(entry, variables, surroundings)
    const bridged = readMcpRemote(command.words)
    const filed = entry.envFile ? { envFile: variables.expand(entry.envFile).shown } : {}
    if (!bridged) return found({ command, ...filed })
    const { notes, ...remote } = readRemote(bridged.url, bridged.headers, variables)
    unread.push(...bridged.unread)
    return found({ remote: { ...remote, transport: bridged.transport }, notes, ...filed }, [
      ...denied,
      ...bridged.deny,
    ])
  }
  if (!entry.url) throw new Unusable('it has no url, and no command of type stdio')
  if (entry.command && !type) throw new Unusable('it has both a url and a command; give it a type')
  if (!transports.has(type)) throw new Unusable('its type is not stdio, http or sse')
  const headers = Object.entries(entry.headers ?? {}).map(([name, given]): [string, string] => [
    name,
    variables.expand(given).value,
  ])
  const { notes, ...remote } = readRemote(variables.expand(entry.url).value, headers, variables)
  return found({ remote: { ...remote, transport: transports.get(type) }, notes })
}
