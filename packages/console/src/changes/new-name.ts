import { randomKey } from '@toolplane/client'
import { readableName } from '@toolplane/client/manifests'
import { onceForDraft } from '../data/drafts.ts'

/**
 * Never that of another form's object, so an hour's grant cannot replace a standing one. It is the same for each plan
 * of one form, so a second Apply cannot make a second grant.
 */
export const newName = (...parts: string[]): string =>
  readableName(
    parts,
    onceForDraft('name suffix', () => randomKey().split('-')[0] as string),
  )
