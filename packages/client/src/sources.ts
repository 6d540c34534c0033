import type { AccessSource } from '@toolplane/api'
import { describeRef } from '@toolplane/model/schemaless'

/** A sentence on one way in that a subject has left. */
export function describeSource(subject: string, source: AccessSource): string {
  const { kind, namespace = '', name, manager, holder, gives, group, members } = source
  const object = describeRef({ kind, namespace, name })
  if (kind === 'ToolGateway') return `Everyone still has access: ${object} has auth.mode none.`
  const where = `${object}${gives ? ` (${gives})` : ''}${manager === 'api' ? '' : `, which ${manager} manages`}`
  if (group)
    return `${subject} still has access if their token holds ${group}${group === holder ? '' : `, of ${holder}`}, in ${where}.`
  const who = members
    ? `${members} of ${subject} still ${members === 1 ? 'has' : 'have'}`
    : `${subject} still has`
  return `${who} access through ${holder === subject ? '' : `${holder}, in `}${where}.`
}
