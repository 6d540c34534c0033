import type { AccessItem } from '@toolplane/api'
import type { Content } from '@toolplane/model'
import { difference, differenceBy, memoize } from 'es-toolkit'
import { contentRows } from './content-rows.ts'
import { areBoundsWithin, contentCover, describeBounds, type Held } from './holdings.ts'
import type { RouteAccess } from './route-access.ts'

export type Possession = Pick<AccessItem, 'tool' | 'kind' | 'only' | 'except'>

/** What one asker has on one side of a change. */
export interface Standing {
  access: RouteAccess
  held?: Held
  tools: string[]
  /** Each by its name. Empty unless one side is pinned. */
  prompts: Possession[]
}

function contentBeyond(one: Standing, other: Standing): Possession[] {
  const had = other.held
  const rows = one.held ? contentRows(one.held) : []
  const idOf = ({ tool, only }: Possession) => JSON.stringify([tool, only])
  const same = new Set(had && contentRows(had).map(idOf))
  const sides = had ? [had.own, ...(had.agents ? [had.agents] : [])] : [[]]
  const covers = memoize((content: Content) => sides.map((side) => contentCover(side, content)))
  const isGranted = (content: Content, entry: string) => covers(content).every((covered) => covered(entry))
  const entries = rows.filter((row) => !same.has(idOf(row)) && !isGranted(row.content, row.entry))
  const prompts = differenceBy(one.prompts, other.prompts, ({ tool }) => tool)
  // On a pinned route the approved prompts stand in for the granted names and globs. Elsewhere a prompt is named only
  // if pins alone keep it from the other side, since an entry, or the note on a whole route, tells of the rest.
  const found =
    one.access.route?.pinTools && rows.some(({ kind }) => kind === 'prompt')
      ? [...prompts, ...entries.filter(({ kind }) => kind !== 'prompt')]
      : [...prompts.filter(({ tool }) => isGranted('prompts', tool.slice('prompt:'.length))), ...entries]
  return found.map(({ tool, kind, only }) => ({ tool, kind, only }))
}

/** What one side has that the other lacks. Rules that may allow more count, unless they are sure not to. */
export function beyond(one: Standing, other: Standing): Possession[] {
  const { access, held, tools } = one
  if (!held) return []
  if (!access.hasTerms && !other.access.hasTerms && one.prompts.length === 0)
    return (other.tools.length > 0 ? difference(tools, other.tools) : tools).map((tool) => ({ tool }))
  const shared = new Set(other.tools)
  const calls = tools.flatMap((tool) => {
    const bounds = access.bounds(held, tool)
    if (!other.held || !shared.has(tool)) return { tool, only: describeBounds(bounds) }
    const others = other.access.bounds(other.held, tool)
    return areBoundsWithin(bounds, others)
      ? []
      : { tool, only: describeBounds(bounds), except: describeBounds(others) }
  })
  return [...calls, ...contentBeyond(one, other)]
}
