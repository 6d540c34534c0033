import type { Client } from '@toolplane/client'
import { isRevocable } from '@toolplane/client/manifests'
import { everyUser, isGroup, keyOf, limits, parseSubject } from '@toolplane/model/schemaless'
import { describe } from '../writing.ts'
import type { SubjectList } from './remove-subject.ts'
import type { Target } from './target.ts'

const hasExpired = ({ spec }: SubjectList) =>
  spec && 'expiresAt' in spec && Date.parse(spec.expiresAt ?? '') <= Date.now()

interface Held {
  /** The teams that name the subject. */
  teams: Set<string>
  /** The groups of each team. */
  groupsOf: Map<string, string[]>
  gateway?: string
}

function pathThrough(grant: SubjectList, holder: string, subject: string, { teams, groupsOf }: Held) {
  const { manager } = grant.metadata
  const where = describe({ kind: grant.kind, ...grant.metadata })
  const through = `${subject} still has access through`
  if (holder === subject) return isRevocable(grant) ? [] : `${through} ${where}, which ${manager} manages.`
  const { type, issuer } = parseSubject(subject) ?? {}
  if (holder === everyUser && !issuer && ['user', 'team', 'group'].includes(type ?? '')) {
    return `${through} ${everyUser}, in ${where}.`
  }
  if (teams.has(holder)) return `${through} ${holder}, in ${where}.`
  if (type !== 'user' && type !== 'service_account') return []
  return (isGroup(holder) ? [holder] : (groupsOf.get(holder) ?? [])).map(
    (group) =>
      `${subject} still has access if their token holds ${group}${group === holder ? '' : `, of ${holder}`}, in ${where}.`,
  )
}

/** What the subject still holds. A tenant may not read Teams or gateways, so for a route the API is asked to explain. */
async function stillHeld(client: Client, target: Target, subject: string): Promise<Held> {
  const groupsOf = new Map<string, string[]>()
  if (!('agent' in target)) {
    const route = keyOf(target)
    const { steps, notes } = await client.explain({ subject, route })
    if (notes.some(({ code }) => code === 'groups')) {
      const { items } = await client.accessGrid({ route, limit: limits.pageSize })
      for (const { subject: group, holders } of items.filter((item) => isGroup(item.subject)))
        for (const holder of holders) groupsOf.set(holder, [...(groupsOf.get(holder) ?? []), group])
    }
    const via = steps.flatMap((step) => step.via ?? [])
    const gateway = via.find(({ grant }) => grant.startsWith('ToolGateway '))?.grant
    return { teams: new Set(via.map(({ holder }) => holder)), groupsOf, gateway }
  }
  const teams = new Set<string>()
  for await (const { metadata, spec } of client.listAll('Team', { limit: limits.pageSize })) {
    if (spec?.members.includes(subject)) teams.add(`team:${metadata.name}`)
    groupsOf.set(`team:${metadata.name}`, spec?.members.filter(isGroup) ?? [])
  }
  return { teams, groupsOf }
}

/** A sentence for each way in that is left once the subject is out of the API's own grants. */
export async function remainingAccess(
  client: Client,
  target: Target,
  grants: SubjectList[],
  subject: string,
) {
  const held = await stillHeld(client, target, subject)
  const paths = grants
    .filter((grant) => !hasExpired(grant))
    .flatMap((grant) =>
      (grant.spec?.subjects ?? []).flatMap((holder) => pathThrough(grant, holder, subject, held)),
    )
  return held.gateway ? [`Everyone still has access: ${held.gateway} has auth.mode none.`, ...paths] : paths
}
