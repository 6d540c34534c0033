import { keyOf, type ObjectRef, routeNameOf, type Stored, type StoredKind } from '../resources/stored.ts'
import { idsClaimed } from '../routing/paths.ts'
import { gatewayKeyOf, serverIdOf, serverKeyOf } from '../routing/references.ts'

/** The ways to look objects up, in memory and in history. Postgres stores these texts, so they must not change. */
export const terms = {
  partOf: (route: string) => `route ${route}`,
  onGateway: (gateway = '') => `gateway ${gateway}`,
  usesServer: (server: string) => `server ${server}`,
  claims: (serverId: string) => `claim ${serverId}`,
  grantsAgent: (agent: string) => `agent ${agent}`,
  names: (kind: StoredKind, subject: string) => `${kind} ${subject}`,
}

/** The key of the route that an object is part of. */
export function routeKeyOf(object: Stored | undefined): string | undefined {
  const name = object && routeNameOf(object)
  return name && keyOf({ namespace: object.namespace, name })
}

/** The subjects that an object lists, as grantees or as members. */
export function subjectsOf(object: Stored | undefined): string[] {
  const spec = object?.spec
  if (spec && 'members' in spec) return spec.members
  return spec && 'subjects' in spec ? spec.subjects : []
}

/** An object's kind, and every other term that finds it. */
export function termsOf(object: Stored): string[] {
  const found = [object.kind, ...subjectsOf(object).map((subject) => terms.names(object.kind, subject))]
  const route = routeKeyOf(object)
  if (route) found.push(terms.partOf(route))
  if (object.kind === 'AgentGrant' && object.spec) found.push(terms.grantsAgent(object.spec.agent))
  if (object.kind === 'ToolRoute') {
    found.push(
      terms.onGateway(gatewayKeyOf(object)),
      ...idsClaimed(object, serverIdOf(object)).map(terms.claims),
    )
    const server = serverKeyOf(object)
    if (server) found.push(terms.usesServer(server))
  }
  return found
}

/** Objects to read: those that have any of the terms, and those named. */
export interface Wanted {
  terms?: string[]
  refs?: ObjectRef[]
}
