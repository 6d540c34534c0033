import type { AccessRow } from '@toolplane/api'
import { boundsFault, contents } from '@toolplane/model'
import { kindOf } from './content-rows.ts'
import type { Holding } from './holdings.ts'
import type { Asker, RouteAccess } from './route-access.ts'

/** The row, if there is one, for a name as answers print it: a tool's, `prompt:NAME` or `resource:URI`. */
export function namedRows(access: RouteAccess, asker: Asker, name: string): AccessRow[] {
  const content = contents.find((one) => name.startsWith(`${kindOf[one]}:`))
  if (!content || access.factsOf(name)) return access.rows(asker, [name])
  const kind = kindOf[content]
  const about = { content, names: [name.slice(kind.length + 1)] }
  const held = access.standing(asker)
  if (!held || !access.passes('other', asker, held, about)) return []
  const fits = ({ terms }: Holding) => !terms || !boundsFault({ own: [terms] }, about)
  const giving = (holdings: Holding[] = []) => access.covering(holdings.filter(fits), about)
  const via = [...giving(held.own), ...held.use, ...giving(held.agents)]
  return [{ subject: asker.subject, route: access.key, tool: name, kind, agent: asker.agent, via }]
}
