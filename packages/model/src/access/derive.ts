import { memoize, uniq } from 'es-toolkit'
import { hasOlderUpstream } from '../catalog/older-upstream.ts'
import { pagedToolsOf } from '../catalog/paging.ts'
import { pinsOf } from '../catalog/pinning.ts'
import { compileEntries, isGlob } from '../glob.ts'
import { shortHash } from '../hash.ts'
import { limits } from '../limits.ts'
import { linksOfRoute } from '../links/account-link.ts'
import { indexedRequestsOf } from '../requests/indexed-requests.ts'
import { keyOf } from '../resources/stored.ts'
import type { ResolvedRoute } from '../routing/resolve-route.ts'
import { inFull, takesCallerHeader } from '../routing/resolve-toolset.ts'
import { groupsBehind } from '../state/team-groups.ts'
import type { World } from '../state/world.ts'
import { anonymous, everyUser, parseSubject } from '../subjects.ts'
import { plainToolsOf } from '../terms/terms.ts'
import { deriveTerms } from '../terms/terms-tuples.ts'
import {
  type Apps,
  compileExposure,
  type GrantSummary,
  type IndexedRoute,
  type IndexedToolset,
  wholeRouteEntry,
} from './access-index.ts'
import {
  agentObject,
  configObject,
  entryObject,
  granteeOf,
  mcpObject,
  platformObject,
  subjectObject,
  toolObject,
} from './ids.ts'
import { trafficTuples } from './traffic-tuples.ts'
import { type Tuple, tupleId } from './tuple.ts'

interface GrantSpec {
  subjects: string[]
  expiresAt?: string
}

const inForce = <Spec>(grants: Iterable<{ spec?: Spec; expired?: true }>): Spec[] =>
  [...grants].flatMap(({ spec, expired }) => (spec && !expired ? [spec] : []))

export const expiryOf = ({ expiresAt }: { expiresAt?: string }): number | undefined =>
  expiresAt === undefined ? undefined : Date.parse(expiresAt)

const isAgent = (subject: string): boolean => subject.startsWith('agent:')

function summarise({ objects }: World, grants: GrantSpec[]): GrantSummary {
  const groups = grants.flatMap(({ subjects }) =>
    subjects.flatMap((subject) => groupsBehind(objects, subject)),
  )
  return {
    groups: uniq(groups).flatMap((group) => parseSubject(group)?.id ?? []),
    expiries: uniq(grants.flatMap((grant) => expiryOf(grant) ?? [])).sort((one, other) => one - other),
  }
}

/** Two grants that give the same tuple keep it until the later one ends. */
function merged(tuples: Tuple[]): Tuple[] {
  const byId = new Map<string, Tuple>()
  for (const tuple of tuples) {
    const id = tupleId(tuple)
    const held = byId.get(id)
    if (!held || (held.expiresAt ?? Infinity) < (tuple.expiresAt ?? Infinity)) byId.set(id, tuple)
  }
  return [...byId.values()]
}

/** `*` alone stands for the whole route, so an agent's grant of every tool, and no more, is spelt `**`. */
const agentEntries = (tools?: string[]): string[] =>
  tools?.map((entry) => (entry === wholeRouteEntry ? '**' : entry)) ?? [wholeRouteEntry]

/** Tells a bridge without a lease that it cannot verify this route's lists. It is written as early as a Block. */
export const pinnedTuple = (serverId: string): Tuple => ({
  user: configObject('pins'),
  relation: 'pinned',
  object: mcpObject(serverId),
})

/** A served route's tuples, and its item in the bridges' index. */
export function deriveRoute(world: World, route: ResolvedRoute): { tuples: Tuple[]; route: IndexedRoute } {
  const { serverId, fingerprint } = route.config
  const mcp = mcpObject(serverId)
  const grants = inForce(world.objects.grantsOfRoute(route.key))
  if (route.gateway.access.auth.mode === 'none')
    grants.push({ route: route.config.name, subjects: [anonymous, everyUser] })
  const entries = {
    people: uniq(
      grants.flatMap((grant) => (grant.subjects.every(isAgent) ? [] : (plainToolsOf(grant) ?? []))),
    ),
    agents: uniq(
      grants.flatMap((grant) => (grant.subjects.some(isAgent) ? agentEntries(plainToolsOf(grant)) : [])),
    ),
  }
  const pins = pinsOf(world, route)
  const paged = pagedToolsOf(world, route)
  const apps = (world.catalog(route) ?? []).flatMap(({ name, app }): Apps => (app ? [[name, app]] : []))
  const requests = indexedRequestsOf(world.objects, route.key)
  const links = linksOfRoute(world, route)
  const traffic = route.traffic && { namespace: route.config.namespace, ...route.traffic }
  const indexed = {
    route: route.key,
    fingerprint,
    filter: route.filter,
    ...(pins && {
      pins,
      contentPins: {
        prompt: pinsOf(world, route, 'prompt'),
        instructions: pinsOf(world, route, 'instructions'),
      },
    }),
    ...(paged && { paged }),
    ...(hasOlderUpstream(world, route) && { older: true as const }),
    ...(apps.length > 0 && { apps }),
    ...(requests && { requests }),
    ...(links.length > 0 && { links: shortHash(links.map(({ id }) => id).join()) }),
    ...(traffic && { traffic }),
    ...(route.gateway.access.publicUrl && !takesCallerHeader(route) && { heldOn: route.gateway.key }),
    entries,
    ...summarise(world, grants),
  }
  const covering = compileEntries([...entries.people, ...entries.agents])
  const exposureOf = compileExposure(indexed)
  const isExposed = memoize((tool: string) => exposureOf(tool).state === 'exposed')
  const objectOf = memoize((entry: string) => entryObject(serverId, entry))

  const tuples: Tuple[] = [{ user: configObject(fingerprint), relation: 'served_as', object: mcp }]
  if (pins) tuples.push(pinnedTuple(serverId))
  if (traffic) tuples.push(...trafficTuples(serverId, traffic))
  for (const { subject } of links) tuples.push({ user: granteeOf(subject), relation: 'linked', object: mcp })
  for (const grant of grants) {
    const [tools, expiresAt] = [plainToolsOf(grant), expiryOf(grant)]
    for (const subject of grant.subjects) {
      const user = granteeOf(subject)
      if (!isAgent(subject)) {
        tuples.push({ user, relation: tools ? 'tool_caller' : 'caller', object: mcp, expiresAt })
      }
      for (const entry of isAgent(subject) ? agentEntries(tools) : (tools ?? [])) {
        if (!isGlob(entry) && !isExposed(entry)) continue
        tuples.push({ user, relation: 'caller', object: objectOf(entry), expiresAt })
      }
    }
  }
  let room: number = limits.patternLinksPerRoute
  for (const { name } of world.catalog(route) ?? []) {
    if (!isExposed(name)) continue
    const object = toolObject(serverId, name)
    tuples.push({ user: mcp, relation: 'exposed_by', object })
    // A link that is left out only refuses, and a bridge with a lease derives its own.
    const globs = room > 0 ? covering(name).filter(isGlob) : []
    room -= globs.length
    if (room < 0) continue
    for (const glob of globs) tuples.push({ user: objectOf(glob), relation: 'pattern', object })
  }
  const exposed = () => (world.catalog(route) ?? []).filter(({ name }) => isExposed(name))
  const { narrow, tuples: ofTerms } = deriveTerms(serverId, grants, exposed)
  return { tuples: merged(tuples.concat(ofTerms)), route: narrow ? { ...indexed, narrow } : indexed }
}

export function deriveAgent(world: World, agent: string): { tuples: Tuple[]; agent?: GrantSummary } {
  const grants = inForce(world.objects.grantsOfAgent(agent))
  const tuples = grants.flatMap((grant) =>
    grant.subjects.map((subject) => ({
      user: granteeOf(subject),
      relation: 'user',
      object: agentObject(agent),
      expiresAt: expiryOf(grant),
    })),
  )
  return { tuples: merged(tuples), agent: grants.length > 0 ? summarise(world, grants) : undefined }
}

export const teamObject = (name: string): string => subjectObject({ type: 'team', id: name })

export const deriveTeam = (world: World, name: string): Tuple[] =>
  uniq(world.objects.get('Team', name)?.spec?.members ?? []).map((member) => ({
    user: granteeOf(member),
    relation: 'member',
    object: teamObject(name),
  }))

export const deriveToolsets = (world: World): IndexedToolset[] =>
  world.objects.all('Toolset').flatMap((toolset): IndexedToolset[] => {
    const { key, gateway } = world.toolset(keyOf(toolset))?.served ?? {}
    if (!key || !gateway?.access.publicUrl) return []
    return [[key, gateway.key, (toolset.spec?.routes ?? []).map((glob) => inFull(toolset, glob))]]
  })

export const blockTuple = (subject: string): Tuple => ({
  user: granteeOf(subject),
  relation: 'blocked',
  object: platformObject,
})

export const deriveBlocks = (world: World): Tuple[] =>
  uniq(world.objects.all('Block').flatMap((block) => block.spec?.subjects ?? [])).map(blockTuple)
