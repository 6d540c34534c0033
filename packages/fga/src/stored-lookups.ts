import {
  agentObject,
  configObject,
  entryObject,
  mcpObject,
  pinnedTuple,
  platformObject,
  subjectObject,
  toolObject,
  wholeRouteEntry,
} from '@toolplane/model'
import { uniq } from 'es-toolkit'
import type { Lookups, Question } from './access-checks.ts'
import { checksOf } from './requirements.ts'

export const groupObjects = (groups: string[], issuer: string | undefined): string[] =>
  groups.map((id) => subjectObject({ type: 'group', id, issuer }))

/** Stored tuples and the token's groups alone decide. A hidden tool has no links, so no grant covers it. */
export function storedLookups({ server, fingerprint, caller, agent }: Question): Lookups {
  const pinned = pinnedTuple(server)
  const user = subjectObject(caller)
  const actor = agent === undefined ? undefined : agentObject(agent)
  const asCaller = checksOf(user, groupObjects(uniq(caller.groups), caller.issuer))
  const asAgent = actor && checksOf(actor)
  const blockable = [...(caller.type === 'anonymous' ? [] : [user]), ...(actor ? [actor] : [])]
  if (caller.alias) blockable.push(subjectObject(caller.alias))
  return {
    served: {
      reason: 'stale_config',
      anyOf: [checksOf(configObject(fingerprint))('served_as', mcpObject(server))],
    },
    unblocked: {
      anyOf: blockable.map((party) => checksOf(party)('blocked', platformObject)),
      inverted: true,
    },
    pinsKnown: { anyOf: [checksOf(pinned.user)(pinned.relation, pinned.object)], inverted: true },
    onRoute: asCaller,
    onAgent: asCaller,
    tool(name) {
      const tool = toolObject(server, name)
      return {
        caller: [asCaller('can_call', tool)],
        agent: asAgent
          ? [asAgent('can_call', tool), asAgent('can_call', entryObject(server, wholeRouteEntry))]
          : [],
      }
    },
  }
}
