// The two tools of a Toolset with `search: true`.
import type { Tool } from '@modelcontextprotocol/server'
import { limits } from '@toolplane/model'
import { z } from 'zod'
import { mergedList } from '../methods/merged-lists.ts'
import { callTool, ToolError } from '../methods/tools.ts'
import { type Fields, fieldsOf, stringOf } from '../protocol/json-text.ts'
import { textContent } from '../protocol/messages.ts'
import type { Visit } from '../visit.ts'

const searchInput = z.object({
  query: z
    .string()
    .min(1)
    .max(limits.searchQueryLength)
    .describe('A few English keywords for what you want to do.'),
  limit: z.int().min(1).max(limits.searchResults).default(10).describe('The most tools to return.'),
})

// Were a stray field dropped, the tool would run without an argument such as `dryRun`.
const callInput = z.strictObject(
  {
    name: z.string().describe('A name that search_tools returned.'),
    arguments: z.looseObject({}).optional().describe("As that tool's inputSchema says."),
  },
  {
    error: ({ code }) =>
      code === 'unrecognized_keys'
        ? 'Nothing was called. Give only "name" and "arguments", with all of the tool\'s own fields inside "arguments".'
        : undefined,
  },
)

const schemaOf = (input: z.ZodType) => z.toJSONSchema(input, { io: 'input' }) as Tool['inputSchema']
const schemas = { search: schemaOf(searchInput), call: schemaOf(callInput) }

/** A model searches only for what it expects to find, so it is told which servers there are. */
export function searchDefinitions({ offer }: Visit, leased: boolean): Tool[] {
  const servers = leased
    ? offer.shares.slice(0, limits.namesPerMessage).map(({ member }) => member.serverId)
    : []
  const among = servers.length > 0 ? ` The servers include ${servers.join(', ')}.` : ''
  return [
    {
      name: 'search_tools',
      description: `Finds the tools that you may call, best match first, each with its input schema.${among}`,
      inputSchema: schemas.search,
      annotations: { readOnlyHint: true },
    },
    { name: 'call_tool', description: 'Calls a tool that search_tools found.', inputSchema: schemas.call },
  ]
}

function read<Input extends z.ZodType>(input: Input, { arguments: given = '{}' }: Fields): z.output<Input> {
  const { data, error } = input.safeParse(JSON.parse(given))
  if (error) throw new ToolError(z.prettifyError(error))
  return data
}

async function searchTools(visit: Visit, params: Fields): Promise<Fields> {
  const { query, limit } = read(searchInput, params)
  const parts = await mergedList(visit, 'tools')
  const names = await visit.context.search.rank(parts, query, limit)
  const found = `{"tools":[${names.map((name) => parts.find(({ items }) => items.has(name))?.items.get(name)?.json)}]}`
  return { content: textContent(found), structuredContent: found }
}

/** Listed names can still be called directly. */
export async function callInSearch(visit: Visit, params: Fields): Promise<Fields> {
  const name = stringOf(params.name)
  if (name === 'search_tools') return searchTools(visit, params)
  if (name !== 'call_tool') return callTool(visit, params)
  read(callInput, params)
  const inner = fieldsOf(params.arguments)
  return callTool(visit, { ...params, name: inner.name, arguments: inner.arguments ?? '{}' })
}
