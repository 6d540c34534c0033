import { entriesOf, type Held, isWhole, type RouteAccess, termsIn } from '@toolplane/audit'
import type { DefinitionReader } from '@toolplane/events/definitions'
import {
  type CatalogTool,
  type Content,
  contents,
  perObject,
  pinsOf,
  type ResolvedRoute,
  shortHash,
  termsId,
  toolsetToolName,
  usesCallersAccount,
} from '@toolplane/model'
import { once } from 'es-toolkit'
import type { Visitor } from '../identity/visitor.ts'
import { linkTool, linkToolDefinition } from '../members/link-tool.ts'
import { Pace } from '../members/pace.ts'

/** A route of a Toolset. */
export interface Member {
  key: string
  serverId: string
  /** Changes with its upstream and credentials, and then its open sessions are gone. */
  fingerprint: string
  /** Shared by all callers, for as long as the route stays as it is. */
  paces: Record<'tools' | 'content', Pace>
}

export interface OfferedTool {
  /** As the Toolset lists it. */
  name: string
  member: Member
  /** As the upstream calls it. */
  tool: string
  /** The definition, under the listed name. */
  json: string
}

/** What a visitor has on one member. Those with the same grants there have the same share. */
export interface Share {
  member: Member
  /** Differs when the visitor's list of it may differ. It keys what has been listed as the caller. */
  digest: string
  /** The visitor's own, on a route that takes linked accounts. */
  account?: 'linked' | 'unlinked'
  /** No catalog will ever stand in for the list that the server gives the visitor. */
  listsOwnTools?: boolean
  /** For prompts and for resources, if the visitor has any: what differs when they have others. */
  content: Partial<Record<Content, string>>
  /** The catalogued tool that has this listed name, whether or not the visitor may call it. */
  toolNamed(name: string): string | undefined
  /** Nothing when they must be listed as the caller. */
  tools(): Promise<OfferedTool[] | undefined>
}

export const memberOf = perObject(
  ({ key, config: { serverId, fingerprint } }: ResolvedRoute): Member => ({
    key,
    serverId,
    fingerprint,
    paces: { tools: new Pace(), content: new Pace() },
  }),
)

/** All that a share depends on, besides the route. */
export const grantsKey = ({ own, agents }: Held, { problem }: Visitor): string =>
  JSON.stringify([
    problem,
    ...[own, agents].map(
      (held) => held && [isWhole(held), entriesOf(held).sort(), termsIn(held).map(termsId)],
    ),
  ])

/** Only a probe lists with no person's identity. */
const isProbed = ({ sighted, probed, digest }: CatalogTool) => !sighted && probed === undefined && !!digest

/** Apart from `shareOf`, since its closures would keep that one's visitor and grants alive. */
function lookups(
  member: Member,
  catalog: CatalogTool[] | undefined,
  callable: CatalogTool[] | undefined,
  read: DefinitionReader,
): Pick<Share, 'tools' | 'toolNamed'> {
  const listedName = (tool: string) => toolsetToolName(member.serverId, tool)
  const byName = once(() => new Map(catalog?.map(({ name }) => [listedName(name), name])))
  let defined: Promise<OfferedTool[] | undefined> | undefined

  async function define(wanted: CatalogTool[]): Promise<OfferedTool[] | undefined> {
    const texts = await read(wanted.flatMap(({ digest }) => digest ?? [])).catch(() => undefined)
    const tools = wanted.flatMap(({ name: tool, digest = '' }) => {
      const [name, text] = [listedName(tool), texts?.get(digest)]
      return text ? { name, member, tool, json: JSON.stringify({ ...JSON.parse(text), name }) } : []
    })
    if (tools.length === wanted.length) return tools
    defined = undefined
    return undefined
  }

  return {
    toolNamed: (name) => byName().get(name),
    async tools() {
      defined ??= callable && define(callable)
      return defined
    },
  }
}

/** All that a person has on a route until they link their account: the way to do that. */
export function unlinkedShare(route: ResolvedRoute): Share {
  const member = memberOf(route)
  const name = toolsetToolName(member.serverId, linkTool)
  const tools = [{ name, member, tool: linkTool, json: linkToolDefinition(member.serverId, name) }]
  return {
    member,
    account: 'unlinked',
    content: {},
    digest: shortHash(name),
    toolNamed: (asked) => (asked === name ? linkTool : undefined),
    tools: async () => tools,
  }
}

export function shareOf(
  route: ResolvedRoute,
  access: RouteAccess,
  held: Held,
  visitor: Visitor,
  read: DefinitionReader,
): Share {
  const member = memberOf(route)
  const catalog = access.moment.world.catalog(route)
  // The gateway refuses every call whose agent context is missing or invalid.
  const callable = visitor.problem
    ? []
    : (catalog ?? []).filter(({ name }) => access.passes('call', visitor, held, name))
  const content: Share['content'] = {}
  for (const kind of visitor.problem === 'agent_context_invalid' ? [] : contents) {
    if (!access.passes('other', visitor, held, { content: kind })) continue
    const { own, agent } = access.bounds(held, { content: kind }) ?? {}
    const pins = kind === 'prompts' ? pinsOf(access.moment.world, route, 'prompt') : undefined
    content[kind] = JSON.stringify([own?.map(termsId), agent?.map(termsId), pins])
  }
  // A server that knows who is calling may list more to them than to a probe.
  const listsOwnTools = usesCallersAccount(route.config)
  const catalogued = !!visitor.problem || (!listsOwnTools && !!catalog?.every(isProbed))
  const shown = [
    ...callable.map(({ name, digest }) => [name, digest]),
    ...Object.entries(content),
    ...(catalogued ? [] : [member.fingerprint, route.filter, route.pinTools, grantsKey(held, visitor)]),
  ]
  return {
    member,
    ...(route.config.oauth && { account: 'linked' }),
    listsOwnTools,
    content,
    digest: shown.length > 0 ? shortHash(JSON.stringify([member.serverId, shown])) : '',
    ...lookups(member, catalog, catalogued ? callable : undefined, read),
  }
}
