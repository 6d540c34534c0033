import type { AccessRow } from '@toolplane/api'
import { contents } from '@toolplane/model'
import { kindOf } from './content-rows.ts'
import type { Asker, RouteAccess } from './route-access.ts'

/** The row, if there is one, for a name as answers print it: a tool's, `prompt:NAME` or `resource:URI`. */
export function namedRows(access: RouteAccess, asker: Asker, name: string): AccessRow[] {
  const content = contents.find((one) => name.startsWith(`${kindOf[one]}:`))
  if (!content || access.factsOf(name)) return access.rows(asker, [name])
  return access.namedContentRows(asker, content, [name.slice(kindOf[content].length + 1)])
}
