import { z } from 'zod'
import { type Surroundings, Unusable } from './listed-server.ts'
import { type Entry, parsed } from './read-entry.ts'
import { type Input, inputVariable } from './variables.ts'

const plainInput = z.object({
  value: z.string().optional(),
  default: z.coerce.string().optional(),
  isRequired: z.boolean().optional(),
  isSecret: z.boolean().optional(),
})
const variables = z.record(z.string(), plainInput).optional()
const namedInput = plainInput.extend({ name: z.string(), variables })
const argument = z.discriminatedUnion('type', [
  namedInput.extend({ type: z.literal('named') }),
  plainInput.extend({ type: z.literal('positional'), valueHint: z.string().optional(), variables }),
])
const list = <Item extends z.ZodType>(item: Item) =>
  z
    .array(item)
    .nullish()
    .transform((items) => items ?? [])

const packageSchema = z.object({
  registryType: z.string().trim().toLowerCase(),
  registryBaseUrl: z.url().optional(),
  identifier: z.string().regex(/^[^-]/, 'must name a package'),
  version: z.string().optional(),
  runtimeHint: z.string().optional(),
  transport: z.object({ type: z.string() }).optional(),
  runtimeArguments: list(argument),
  packageArguments: list(argument),
  environmentVariables: list(namedInput),
})
const serverSchema = z.object({
  remotes: list(z.object({ type: z.string(), url: z.string(), headers: list(namedInput), variables })),
  packages: list(packageSchema),
})

type Package = z.output<typeof packageSchema>
type Asked = z.output<typeof plainInput> & { variables?: z.output<typeof variables> }

const versioned = ({ identifier, version }: Package) => (version ? `${identifier}@${version}` : identifier)

function image({ identifier, version, registryBaseUrl }: Package): string {
  const host = registryBaseUrl ? `${new URL(registryBaseUrl).host}/` : ''
  const tag = version && !/[:@][^/]*$/.test(identifier) ? `:${version}` : ''
  return `${identifier.startsWith(host) ? '' : host}${identifier}${tag}`
}

interface Runtime {
  program: string
  /** Where the program fetches from. The same name elsewhere is another package. */
  home?: RegExp
  /** The words before the file's own runtime arguments, and those after. */
  words(found: Package, variableNames: string[]): [string[], string[]]
}

const runtimes = new Map<string, Runtime>([
  [
    'npm',
    { program: 'npx', home: /(^|\.)npmjs\.(org|com)$/, words: (found) => [['-y'], [versioned(found)]] },
  ],
  ['pypi', { program: 'uvx', home: /^pypi\.org$/, words: (found) => [[], [versioned(found)]] }],
  [
    'nuget',
    { program: 'dnx', home: /(^|\.)nuget\.org$/, words: (found) => [[], [versioned(found), '--yes', '--']] },
  ],
  [
    'oci',
    {
      program: 'docker',
      words: (found, names) => [
        ['run', '-i', '--rm', ...names.flatMap((name) => ['-e', name])],
        [image(found)],
      ],
    },
  ],
])

/** `io.github.acme/weather` is weather, and `com.acme/mcp` is acme. */
export function registryName(name: string): string {
  const [owner = '', own = owner] = name.split('/')
  return /^(mcp|server|mcp[-_]server)$/i.test(own) ? (owner.split('.').at(-1) ?? own) : own
}

/** Writes a registry's server.json as the entry that a client would make of it. */
export function registryEntry(value: unknown, { environment }: Surroundings, preferPackage?: boolean) {
  const { remotes, packages } = parsed(serverSchema, value)
  const inputs: Input[] = []
  const unset: string[] = []
  const notes: string[] = []

  const template = (text: string, given: Asked['variables'] = {}, isSecret?: boolean) =>
    text.replace(/(?<!\$)\{([\w.-]+)\}/g, (whole, id) => {
      const asked = Object.hasOwn(given, id) ? given[id] : undefined
      // Many files leave a secret's variable undeclared, as in "Bearer {token}".
      if (!asked && !isSecret) return whole
      return asked?.value ?? ask(id, { isSecret, ...asked })
    })

  function ask(id: string, { default: fallback, isSecret }: Asked): string {
    inputs.push({ id, default: fallback, password: isSecret })
    return `\${input:${id}}`
  }

  /** Nothing for an optional one that has no value. `variable` is where the user can give it one. */
  function textOf(id: string, asked: Asked, variable = inputVariable(id)): string[] {
    if (asked.value !== undefined) return [template(asked.value, asked.variables, asked.isSecret)]
    if (environment[variable] || (asked.isRequired && asked.default === undefined))
      return [variable === id ? `\${env:${id}}` : ask(id, asked)]
    if (asked.default === undefined) unset.push(variable)
    return asked.default === undefined ? [] : [asked.default]
  }

  const wordsOf = (given: z.output<typeof argument>[]) =>
    given.flatMap((one, index) =>
      one.type === 'named'
        ? textOf(one.name.replace(/^-+/, ''), one).flatMap((text) => (text ? [one.name, text] : [one.name]))
        : textOf(one.valueHint ?? `argument_${index + 1}`, one),
    )

  function packageEntry(found: Package, runtime: Runtime): Entry {
    if (found.registryBaseUrl && runtime.home?.test(new URL(found.registryBaseUrl).hostname) === false)
      throw new Unusable(
        `its package is not in the registry that ${runtime.program} uses; add it by its command`,
      )
    const env = Object.fromEntries(
      found.environmentVariables.flatMap((one) =>
        textOf(one.name, one, one.name).map((text) => [one.name, text]),
      ),
    )
    const [before, after] = runtime.words(found, Object.keys(env))
    const args = [...before, ...wordsOf(found.runtimeArguments), ...after, ...wordsOf(found.packageArguments)]
    const { runtimeHint = runtime.program } = found
    if (runtimeHint !== runtime.program)
      notes.push(`it is run with ${runtime.program}, though the file hints at another`)
    return { command: runtime.program, args, env }
  }

  function choose(): Entry {
    const remote = remotes.find(({ type }) => type === 'streamable-http') ?? remotes[0]
    const local = packages.find(
      ({ registryType, transport }) => runtimes.has(registryType) && (transport?.type ?? 'stdio') === 'stdio',
    )
    const runtime = local && runtimes.get(local.registryType)
    if (remote && !preferPackage) {
      if (local) notes.push('it also has a package, which --package takes in place of its URL')
      const headers = remote.headers.flatMap((one) => textOf(one.name, one).map((text) => [one.name, text]))
      const url = template(remote.url, remote.variables)
      if (/(?<!\$)\{[\w.-]+\}/.test(url))
        throw new Unusable('its URL has a {variable} that the file does not declare')
      return { type: remote.type, url, headers: Object.fromEntries(headers) }
    }
    if (runtime) return packageEntry(local, runtime)
    throw new Unusable(
      'it has no npm, PyPI, NuGet or OCI package that speaks stdio; run it yourself, and add its URL',
    )
  }

  const entry = choose()
  if (unset.length > 0) notes.push(`optional, and not set: ${unset.join(', ')}`)
  return { entry, inputs, notes }
}
