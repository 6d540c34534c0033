import type { AccessItem } from '@toolplane/api'
import { difference, memoize } from 'es-toolkit'
import { contentRows } from './content-rows.ts'
import { areBoundsWithin, contentCover, describeBounds, type Held } from './holdings.ts'
import type { RouteAccess } from './route-access.ts'

export type Possession = Pick<AccessItem, 'tool' | 'kind' | 'only' | 'except'>

/** What one asker has on one side of a change. */
export interface Standing {
  access: RouteAccess
  held?: Held
  tools: string[]
}

function contentBeyond(has: Held, had?: Held): Possession[] {
  const idOf = ({ tool, only }: Possession) => JSON.stringify([tool, only])
  const same = new Set(had && contentRows(had).map(idOf))
  const sides = had ? [had.own, ...(had.agents ? [had.agents] : [])] : [[]]
  const covers = memoize((content: 'prompts' | 'resources') =>
    sides.map((side) => contentCover(side, content)),
  )
  return contentRows(has)
    .filter((row) => !same.has(idOf(row)) && !covers(row.content).every((covered) => covered(row.entry)))
    .map(({ tool, kind, only }) => ({ tool, kind, only }))
}

/** What one side has that the other lacks. Rules that may allow more count, unless they are sure not to. */
export function beyond(one: Standing, other: Standing): Possession[] {
  const { access, held, tools } = one
  if (!held) return []
  if (!access.hasTerms && !other.access.hasTerms)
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
  return [...calls, ...contentBeyond(held, other.held)]
}
