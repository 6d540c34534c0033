import type { Note } from '@toolplane/api'
import { locate, ManifestError, type SourceDocument } from '@toolplane/manifests'
import { keyOf, limits, newSlips } from '@toolplane/model'
import { subjectsSeen } from '@toolplane/store/queries/decisions'
import type { Context } from '../context.ts'
import type { Rights } from '../http/rights.ts'
import { checkSpellings, type Written } from './block-spellings.ts'
import type { DocumentFault } from './requested.ts'

/** Odd text is no slip if it is a catalogued tool's name or a caller's id. Else such a caller could not be blocked. */
async function unexplainedSlips({ database, follower }: Context, rights: Rights, written: Written[]) {
  const suspects = written.filter(({ slips }) => slips.length > 0)
  if (suspects.length === 0) return []
  const { objects } = await follower.catchUp()
  const slips = suspects.flatMap(({ object, slips, document }) => {
    // The answer must not depend on what the sender may not read.
    const readable = rights.can('viewer', object.namespace) ? objects : undefined
    const catalog = readable?.get('ToolCatalog', keyOf({ ...object, name: slips.at(-1)?.route ?? '' }))
    const tools = new Set(catalog?.spec?.tools.map(({ name }) => name))
    return newSlips(slips, readable?.find(object))
      .filter(({ route, text }) => !route || !tools.has(text))
      .map((slip) => ({ ...slip, document }))
  })
  const subjects = rights.can('viewer') ? slips.flatMap(({ route, text }) => (route ? [] : text)) : []
  const seen = await subjectsSeen(database.db, subjects)
  return slips.filter(({ route, text }) => route || !seen.has(text))
}

/** Refuses subjects and tool entries that would not mean what their writer meant. Gives warnings of lesser doubts. */
export async function refuseMistyped(
  context: Context,
  rights: Rights,
  { documents, manifests: written }: { documents: SourceDocument[]; manifests: Written[] },
): Promise<Note[]> {
  const slips = await unexplainedSlips(context, rights, written)
  // No one else writes or plans a Block, or may learn who is known.
  const { faults, notes } = await checkSpellings(context, rights.can('viewer') ? written : [])
  const shown: DocumentFault[] = [...slips, ...faults].slice(0, limits.problemsPerAnswer + 1)
  if (shown.length === 0) return notes
  throw new ManifestError(
    shown.map((fault) => locate(documents[fault.document - 1] as SourceDocument, fault.document, fault)),
  )
}
