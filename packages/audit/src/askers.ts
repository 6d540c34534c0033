import { subjectsOf } from '@toolplane/model'
import { uniq } from 'es-toolkit'
import type { Reach } from './reach.ts'
import { type Asker, idOf, type RouteAccess } from './route-access.ts'

/** Those who hold something on one side of a change, and for whom the other side may differ. A team stands for its members. */
export function* askersOf(access: RouteAccess, reach: Reach): Generator<Asker> {
  const holders = access.holders()
  for (const subject of uniq([
    ...(reach.edited.has(access.key) ? holders : []),
    ...holders.flatMap((holder) => [...reach.moved.get(holder)]),
  ]))
    yield { subject }
  for (const holder of holders) {
    const agent = reach.agents.has(holder) ? idOf('agent', holder) : undefined
    if (agent === undefined) continue
    const grantees = [...access.moment.world.objects.grantsOfAgent(agent)].flatMap(subjectsOf)
    const forAll = reach.regranted.has(holder) || reach.moved.get(holder).has(holder)
    const users = forAll
      ? access.candidates(agent)
      : uniq(grantees.flatMap((one) => [...reach.moved.get(one)]))
    for (const subject of users) yield { subject, agent }
  }
}

export const describeAsker = ({ subject, agent }: Asker): string =>
  agent === undefined ? subject : `${subject} through agent:${agent}`
