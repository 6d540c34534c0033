import type { Note } from '@toolplane/api'
import type { Principal } from '../http/authenticate.ts'
import { Rights } from '../http/rights.ts'
import type { BothWorlds } from './both-worlds.ts'

/** The warning for a write that blocks its own sender. */
export function ownBlock(principal: Principal, { before, after }: BothWorlds): Note[] {
  const asCaller = { ...principal, administrator: false }
  if (new Rights(asCaller, before).blocked() || !new Rights(asCaller, after).blocked()) return []
  const effect = principal.administrator
    ? 'your calls to tools are refused, though TOOLPLANE_ADMINS lets you lift the Block'
    : 'you lose every tool, the console and the API, and only another admin can lift the Block'
  return [{ code: 'own-block', message: `this blocks you, ${principal.actor}: ${effect}` }]
}
