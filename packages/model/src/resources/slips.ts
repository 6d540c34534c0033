import { type Fault, type FieldPath, parsePath } from '../field-path.ts'
import { routeNameOf, subjectListsOf, toolListsOf } from './read-spec.ts'
import { entrySlip, subjectSlip } from './slip-marks.ts'
import type { Declared } from './stored.ts'

/**
 * A subject or tool entry that is well formed, but looks like a mistake in typing a list. It is no part of the
 * schemas, since a stored object may hold one, and a real id or tool's name may have the same marks.
 */
export interface Slip extends Fault {
  text: string
  /** For a tool entry, the name of the route that it is about. */
  route?: string
}

export function slipsIn(object: Declared): Slip[] {
  const slips: Slip[] = []
  function check(path: FieldPath, texts: string[], causeOf: typeof entrySlip, route?: string): void {
    for (const [index, text] of texts.entries()) {
      const message = causeOf(text)
      if (message) slips.push({ path: ['spec', ...path, index], message, text, route })
    }
  }
  for (const [field, subjects] of subjectListsOf(object)) check([field], subjects, subjectSlip)
  for (const [path, entries = []] of toolListsOf(object))
    check(parsePath(path), entries, entrySlip, routeNameOf(object))
  const agent = object.kind === 'AgentGrant' && object.spec && `agent:${object.spec.agent}`
  const message = agent && subjectSlip(agent)
  if (agent && message) slips.push({ path: ['spec', 'agent'], message, text: agent })
  return slips
}

/** Leaves out the slips that the stored version has in the same field, so that it can still be restated and narrowed. */
export function newSlips(slips: Slip[], stored?: Declared): Slip[] {
  const idOf = ({ path, text }: Slip) =>
    `${path.filter((part) => typeof part === 'string').join('.')} ${text}`
  const had = new Set(stored && slips.length > 0 ? slipsIn(stored).map(idOf) : [])
  return slips.filter((slip) => !had.has(idOf(slip)))
}
