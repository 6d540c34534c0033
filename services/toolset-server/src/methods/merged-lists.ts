import { isSpecType } from '@modelcontextprotocol/server'
import { limits, shortHash, toolsetToolName } from '@toolplane/model'
import { attempt, isPlainObject, once } from 'es-toolkit'
import type { OfferedTool, Share } from '../directory/share.ts'
import { type ListName, lists } from '../members/listings.ts'
import { editAt, editStringAt, fieldsOf, objectText, stringOf } from '../protocol/json-text.ts'
import { withAppUris, withToolsetUris } from '../protocol/member-names.ts'
import type { Visit } from '../visit.ts'

export interface Item {
  /** Its name or URI at the upstream. */
  own: string
  json: string
}

/** One route's part of a list. It is worked out once, for all who are shown the same. */
export interface Part {
  serverId: string
  /** By listed name or URI. */
  items: Map<string, Item>
  /** The items with commas between, for a client of either era. */
  bytes(modern: boolean): Buffer
  digest(): string
}

const named = (serverId: string, item: string) =>
  editStringAt(item, ['name'], (name) => toolsetToolName(serverId, name))

const shapes = {
  tools: { field: 'name', rename: named, isValid: isSpecType.Tool },
  prompts: { field: 'name', rename: named, isValid: isSpecType.Prompt },
  resources: {
    field: 'uri',
    rename: (serverId: string, item: string) => withToolsetUris(serverId, item, ['uri']),
    isValid: isSpecType.Resource,
  },
  resourceTemplates: {
    field: 'uriTemplate',
    rename: (serverId: string, item: string) => withToolsetUris(serverId, item, ['uriTemplate']),
    isValid: isSpecType.ResourceTemplate,
  },
}

/** Arguments are always an object, though some servers do not say so. */
function mendedTool(serverId: string, tool: string): string {
  const typed = editAt(tool, ['inputSchema'], (schema) => {
    const fields = fieldsOf(schema)
    return fields.type ? schema : objectText({ type: '"object"', ...fields })
  })
  return typed.includes('ui://') ? withAppUris(serverId, typed) : typed
}

/** Older clients take only an object as output. */
function forLegacy(item: string): string {
  if (!item.includes('"outputSchema"')) return item
  const fields = fieldsOf(item)
  return fieldsOf(fields.outputSchema).type === '"object"'
    ? item
    : objectText({ ...fields, outputSchema: undefined })
}

/** Clients turn down a whole list for one bad item, so those are left out. */
function partOf(name: ListName, serverId: string, renamed: Item[]): Part {
  const { field, isValid } = shapes[name]
  const items = new Map<string, Item>()
  for (const item of renamed) {
    const [, mended] = attempt(() => (name === 'tools' ? mendedTool(serverId, item.json) : item.json))
    const json = mended?.replace(/[\r\n]/g, '') ?? 'null'
    const value: unknown = JSON.parse(json)
    if (isPlainObject(value) && isValid(value)) items.set(Reflect.get(value, field), { own: item.own, json })
  }
  const texts = () => [...items.values()].map(({ json }) => json)
  const modern = once(() => Buffer.from(texts().join()))
  const legacy = once(() => Buffer.from(texts().map(forLegacy).join()))
  return {
    serverId,
    items,
    bytes: (isModern) => (isModern ? modern() : legacy()),
    digest: once(() => shortHash(texts().join())),
  }
}

const parts = new WeakMap<object, Part>()

function cataloguedPart(serverId: string, tools: OfferedTool[]): Part {
  const part =
    parts.get(tools) ??
    partOf(
      'tools',
      serverId,
      tools.map(({ tool, json }) => ({ own: tool, json })),
    )
  parts.set(tools, part)
  return part
}

function listedPart(name: ListName, serverId: string, listed: string[]): Part {
  const { field, rename } = shapes[name]
  const renamed = (item: string) => ({
    own: stringOf(fieldsOf(item)[field]) ?? '',
    json: rename(serverId, item),
  })
  const part = parts.get(listed) ?? partOf(name, serverId, listed.map(renamed))
  parts.set(listed, part)
  return part
}

/** Without a lease the offer may be stale, so only the gateway can say what the caller is to see. */
export async function partOfShare(visit: Visit, name: ListName, share: Share, mayLag = false): Promise<Part> {
  const { context, member, visitor } = visit
  const { serverId, fingerprint, paces } = share.member
  if (!context.directory.leased())
    return listedPart(name, serverId, await context.listings.uncached(member(serverId), name))
  const spreading = context.directory.spreading()
  const tools = name === 'tools' && (await share.tools())
  if (tools) return cataloguedPart(serverId, tools)
  const listed = await context.listings.cached(member(serverId), name, {
    stamp: share.digest + fingerprint,
    spreading,
    // Getting a token and opening a session at a distant server take longer than the usual deadline.
    leastWaitMs: name === 'tools' && share.listsOwnTools ? limits.ownToolsListSeconds * 1000 : 0,
    pace: paces[name === 'tools' ? name : 'content'],
    mayLag,
    // Anyone could be a second caller by sending no token.
    subject: visitor.caller.type === 'anonymous' ? undefined : visitor.subject,
  })
  return listedPart(name, serverId, listed)
}

export async function mergedList(visit: Visit, name: ListName, { mayLag = false } = {}): Promise<Part[]> {
  // The visit's own offer is from before its body came, and perhaps from before the lease.
  const offer = visit.context.directory.offer(visit.toolset, visit.visitor)
  const { capability } = lists[name]
  const shares = offer?.shares.filter(({ content }) => capability === 'tools' || content[capability]) ?? []
  const all = await Promise.all(shares.map((share) => partOfShare(visit, name, share, mayLag)))
  return all.filter(({ items }) => items.size > 0)
}

/** For a name that does not say whose it is. */
export async function findListed(visit: Visit, name: ListName, listedName: string) {
  for (const { serverId, items } of await mergedList(visit, name)) {
    const item = items.get(listedName)
    if (item) return { serverId, ...item }
  }
  return undefined
}
