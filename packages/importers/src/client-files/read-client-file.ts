import { namespaceName } from '@toolplane/model/fields'
import { isRecord, limits } from '@toolplane/model/schemaless'
import { countBy } from 'es-toolkit'
import { getNodeValue, type ParseError, parseTree, printParseErrorCode, stripComments } from 'jsonc-parser'
import { z } from 'zod'
import { looksLikeConfig } from '../read-config.ts'
import { nameFor } from '../route-manifests.ts'
import { type ListedServer, type Surroundings, Unusable } from './listed-server.ts'
import { readEntry } from './read-entry.ts'
import { registryEntry, registryName } from './registry-entry.ts'
import { type Input, variablesOf } from './variables.ts'

const inputsSchema = z
  .array(z.object({ id: z.string(), default: z.string().optional(), password: z.boolean().optional() }))
  .default([])

/** Gives nothing for a file of another kind. Errors give a place, and never the text there. */
function parseClientFile(text: string): Record<string, unknown> | undefined {
  if (!/"(mcpServers|servers|remotes|packages)"\s*:/.test(text)) return undefined
  if (!/^\s*(\{|"mcpServers")/.test(stripComments(text))) return undefined
  const errors: ParseError[] = []
  const tree = parseTree(text, errors, { allowTrailingComma: true })
  const value = tree && getNodeValue(tree)
  if (looksLikeConfig(value) && !value.mcp?.servers) return undefined
  const [first] = errors
  if (!first) return value
  const lines = text.slice(0, first.offset).split(/\r\n?|\n/)
  const what = printParseErrorCode(first.error)
    .replace(/\B[A-Z]/g, ' $&')
    .toLowerCase()
  throw new Error(
    `line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: this is not JSON (${what})`,
  )
}

const slugOf = (id: string) => (id.toLowerCase().match(/[\p{L}\d]+/gu) ?? []).join('-')

/** Readable where that is valid and names one server only. */
function namesOf(ids: string[]): string[] {
  const counts = countBy(ids, (id) => `slug ${slugOf(id)}`)
  const fits = (slug: string) => counts[`slug ${slug}`] === 1 && namespaceName.safeParse(slug).success
  return ids.map((id) => (fits(slugOf(id)) ? slugOf(id) : nameFor(id)))
}

function listed(
  name: string,
  surroundings: Surroundings,
  source: () => { entry: unknown; inputs: Input[]; notes?: string[] },
): ListedServer {
  try {
    const { entry, inputs, notes = [] } = source()
    const variables = variablesOf(surroundings, inputs)
    const found = readEntry(entry, variables, surroundings)
    const [reads, missing] = [[...variables.reads], [...variables.missing]]
    return { name, ...found, reads, missing, notes: [...notes, ...found.notes] }
  } catch (error) {
    if (!(error instanceof Unusable)) throw error
    return { name, problem: error.message, reads: [], missing: [], notes: [] }
  }
}

/**
 * The servers of .mcp.json, claude_desktop_config.json, VS Code's mcp.json or settings, or the registry's server.json.
 * Gives nothing for any other text.
 */
export function readClientFile(
  text: string,
  surroundings: Surroundings,
  preferPackage?: boolean,
): ListedServer[] | undefined {
  const file = parseClientFile(text)
  if (!file) return undefined
  // The registry's API wraps a server.json, and VS Code's settings an mcp.json.
  const holder = [file, file.server, file.mcp]
    .filter(isRecord)
    .find((one) => one.mcpServers || one.servers || one.remotes || one.packages)
  if (!holder) throw new Error('it has no mcpServers, servers, remotes or packages at its top')
  const sections = [holder.mcpServers, holder.servers].filter((section) => section !== undefined)
  if (sections.length === 0) {
    if (typeof holder.name !== 'string') throw new Error('a server.json must have a name')
    const [name = ''] = namesOf([registryName(holder.name)])
    return [listed(name, surroundings, () => registryEntry(holder, surroundings, preferPackage))]
  }
  const [section] = sections
  if (sections.length > 1) throw new Error('it has both mcpServers and servers; keep one')
  if (!isRecord(section)) throw new Error('its servers must be an object with a member for each')
  const { data: inputs } = inputsSchema.safeParse(holder.inputs)
  if (!inputs) throw new Error('its inputs must be a list of objects, each with an id')
  const ids = Object.keys(section)
  if (ids.length > limits.importedServers) throw new Error(`it has over ${limits.importedServers} servers`)
  return namesOf(ids).map((name, index) =>
    listed(name, surroundings, () => ({ entry: section[ids[index] ?? ''], inputs })),
  )
}
