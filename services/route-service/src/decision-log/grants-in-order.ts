import { grantKinds, splitKey, type World } from '@toolplane/model'
import { sortBy } from 'es-toolkit'
import { z } from 'zod'
import { type Grant, targetOf } from './narrow-grant.ts'

export const grantPlace = z.object({
  kind: z.enum(grantKinds),
  target: z.string(),
  name: z.string(),
})
type Place = z.infer<typeof grantPlace>

export const placeOf = (grant: Grant): Place => ({
  kind: grant.kind,
  target: targetOf(grant),
  name: grant.name,
})

export interface Selection {
  namespaces: 'all' | string[]
  route?: string
  agent?: string
  after?: Place
}

/** Grants in force, agents' first. Those of one agent or route stay together, so that its uses are read once. */
export function* grantsInOrder(
  { objects }: World,
  { namespaces, route, agent, after }: Selection,
): Generator<Grant> {
  const visible = new Set(namespaces === 'all' ? [] : namespaces)
  const sees = (namespace: string) => namespaces === 'all' || visible.has(namespace)
  const listed = [
    [
      'AgentGrant',
      route || !sees('') ? [] : agent ? [agent] : objects.grantedAgents(),
      objects.grantsOfAgent,
    ],
    ['ToolGrant', route ? [route] : agent ? [] : objects.grantedRoutes(), objects.grantsOfRoute],
  ] as const
  for (const [kind, targets, grantsOf] of listed) {
    if (after && kind < after.kind) continue
    const from = after?.kind === kind ? after : undefined
    for (const target of [...targets].sort()) {
      if (target < (from?.target ?? '') || (kind === 'ToolGrant' && !sees(splitKey(target).namespace)))
        continue
      for (const grant of sortBy([...grantsOf(target)], ['name']))
        if (!grant.expired && (target !== from?.target || grant.name > from.name)) yield grant as Grant
    }
  }
}
