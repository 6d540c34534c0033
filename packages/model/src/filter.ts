import { compileEntries } from './glob.ts'

export interface ToolFilter {
  allow?: string[]
  deny?: string[]
}

export interface FilterVerdict {
  passes: boolean
  /** The entry that settled it. Absent when there is no allow list, or nothing in it matched. */
  entry?: string
}

/** A tool passes when the allow list is empty or matches it, and the deny list does not. */
export function compileFilter({ allow = [], deny = [] }: ToolFilter): (tool: string) => FilterVerdict {
  const allowing = compileEntries(allow)
  const denying = compileEntries(deny)
  return (tool) => {
    const [denied] = denying(tool)
    if (denied !== undefined) return { passes: false, entry: denied }
    const [entry] = allowing(tool)
    return { passes: allow.length === 0 || entry !== undefined, entry }
  }
}
