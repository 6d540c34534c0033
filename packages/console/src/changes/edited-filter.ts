import { difference, isEqual, isSubset } from 'es-toolkit'
import { useDraft } from '../data/drafts.ts'
import { linesOf } from '../ui/text.tsx'

type Lists = Record<'allow' | 'deny', string[]>
type Texts = Record<keyof Lists, string>

const textsOf = ({ allow, deny }: Lists): Texts => ({ allow: allow.join('\n'), deny: deny.join('\n') })

/** A stored entry may end in a space, and trimming it would change what the filter hides. */
const entriesOf = (text: string, known: string[]): string[] =>
  text.split('\n').flatMap((line) => (known.includes(line) ? line : linesOf(line)))

function listsOf(texts: Texts, ...known: Lists[]): Lists {
  const entries = known.flatMap(({ allow, deny }) => [...allow, ...deny])
  return { allow: entriesOf(texts.allow, entries), deny: entriesOf(texts.deny, entries) }
}

/**
 * Two edits of one filter, if one of them only denies more. Any other pair may together pass a tool that neither
 * passes alone: globs overlap, Deny masks Allow, and an empty Allow passes all.
 */
function joinFilters(base: Lists, mine: Lists, theirs: Lists): Lists | undefined {
  const onlyDenies = ({ allow, deny }: Lists) => isEqual(allow, base.allow) && isSubset(deny, base.deny)
  const adding = (edit: Lists, { deny }: Lists) => ({
    allow: edit.allow,
    deny: [...edit.deny, ...difference(deny, [...base.deny, ...edit.deny])],
  })
  if (onlyDenies(theirs)) return adding(mine, theirs)
  if (onlyDenies(mine)) return adding(theirs, mine)
  return isEqual(mine, theirs) ? mine : undefined
}

/** The texts of a stored filter. When it is read again, another's edit joins what was typed, or conflicts with it. */
export function useEditedFilter(stored: Lists) {
  const [draft, setDraft] = useDraft('filter', { base: stored, texts: textsOf(stored) })
  const typed = listsOf(draft.texts, draft.base, stored)
  const isCurrent = isEqual(draft.base, stored)
  const joined = isCurrent ? typed : joinFilters(draft.base, typed, stored)
  const texts = joined && !isCurrent ? textsOf(joined) : draft.texts
  return {
    texts,
    lists: joined ?? typed,
    conflicts: !joined,
    type: (some: Partial<Texts>) =>
      setDraft({ base: joined ? stored : draft.base, texts: { ...texts, ...some } }),
    keepMine: () => setDraft({ base: stored, texts }),
    takeTheirs: () => setDraft({ base: stored, texts: textsOf(stored) }),
  }
}
