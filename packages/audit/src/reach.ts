import type { Effect, World } from '@toolplane/model'
import { identitiesOf, MultiMap, routeKeyOf, subjectsOf, traitsOf } from '@toolplane/model'
import { xor } from 'es-toolkit'

/** Takes comparisons from a plan's budget, and says whether it had them. */
export type Afford = (comparisons: number) => boolean

/** Where a revision may have changed access. */
export interface Reach {
  routes: Set<string>
  /** Those of them on which more may differ than who can ask or approve. */
  callable: Set<string>
  /** Those of them whose own grants, tools or serving may differ. */
  edited: Set<string>
  /** Subjects that joined or left a team or a Block, by each holder whose grants they gain or lose by it. */
  moved: MultiMap<string>
  /** Agents, as subjects, whose users may differ. */
  agents: Set<string>
  /** Those of them whose own AgentGrants changed. */
  regranted: Set<string>
}

/** `world` has the revision applied. A grant that the revision took away is among the effect's routes already. */
export function reachOf(world: World, effect: Effect): Reach {
  const { objects } = world
  const reach: Reach = {
    routes: new Set(),
    callable: new Set(effect.routes),
    edited: effect.routes,
    moved: new MultiMap(),
    agents: new Set(),
    regranted: new Set(),
  }
  for (const { kind, name, before, after } of effect.changes) {
    for (const side of [before, after])
      if (side?.kind === 'AgentGrant' && side.spec) reach.regranted.add(`agent:${side.spec.agent}`)
    const { defines, restricts } = traitsOf(kind)
    if (defines !== 'team' && restricts !== 'everything') continue
    for (const subject of xor(subjectsOf(before), subjectsOf(after))) {
      const through = defines === 'team' ? [`team:${name}`] : identitiesOf(objects, subject)
      for (const holder of through) reach.moved.add(holder, subject)
    }
  }
  for (const agent of reach.regranted) reach.agents.add(agent)
  const holders = [...reach.moved.keys()]
  for (const holder of holders) {
    if (holder.startsWith('agent:')) reach.agents.add(holder)
    for (const { spec } of objects.naming('AgentGrant', holder)) reach.agents.add(`agent:${spec?.agent}`)
  }
  for (const holder of [...holders, ...reach.agents]) {
    for (const grant of objects.naming('ToolGrant', holder)) reach.callable.add(routeKeyOf(grant) ?? '')
  }
  for (const route of reach.callable) reach.routes.add(route)
  for (const holder of holders)
    for (const policy of objects.naming('RequestPolicy', holder)) reach.routes.add(routeKeyOf(policy) ?? '')
  return reach
}
