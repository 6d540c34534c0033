import type { AccessRow } from '@toolplane/api'
import { type Content, contents, entriesIn, isGlob, someOf } from '@toolplane/model'
import { contentCover, type Held, type Holding, isWhole, termsIn } from './holdings.ts'

/** A granted name or glob of prompts or resources. */
export interface ContentRow extends Pick<AccessRow, 'tool' | 'kind' | 'only' | 'via'> {
  content: Content
  entry: string
}

export const kindOf = { prompts: 'prompt', resources: 'resource' } as const

const giving = (holdings: Holding[], content: Content, entry?: string): AccessRow['via'] =>
  holdings.flatMap(({ grant, holder, expiresAt, entries, terms }) => {
    if (!entries) return { grant, holder, expiresAt }
    const gives = terms?.[content]?.some((one) => one === (entry ?? one))
    return gives ? { grant, holder, entry, expiresAt } : []
  })

/** None where the whole route is held, since that names nothing. */
export function contentRows({ own, use, agents }: Held): ContentRow[] {
  const [naming, other] = agents && isWhole(own) ? [agents, own] : [own, agents]
  if (isWhole(naming)) return []
  return contents.flatMap((content) => {
    const kind = kindOf[content]
    const isShared = other ? contentCover(other, content) : () => true
    const others = entriesIn(termsIn(other ?? []), content)
    return entriesIn(termsIn(naming), content).flatMap((entry) => {
      const shared = isShared(entry)
      // Two globs are taken to overlap, since only a name could tell.
      if (!shared && (!isGlob(entry) || others.length === 0)) return []
      const only = shared ? undefined : `the agent's ${someOf(others)}`
      const via = [...giving(naming, content, entry), ...use, ...giving(other ?? [], content)]
      return { tool: `${kind}:${entry}`, kind, only, via, content, entry }
    })
  })
}
