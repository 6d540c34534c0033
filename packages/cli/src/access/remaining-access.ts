import type { Client } from '@toolplane/client'
import { splitKey } from '@toolplane/model/resources/stored'
import { everyUser, parseSubject } from '@toolplane/model/subjects'
import { ignoreMissing } from '../failure.ts'
import { describe } from '../writing.ts'
import type { SubjectList } from './remove-subject.ts'
import type { Target } from './target.ts'

const hasExpired = ({ spec }: SubjectList) =>
  spec && 'expiresAt' in spec && Date.parse(spec.expiresAt ?? '') <= Date.now()

async function pathThrough(client: Client, grant: SubjectList, holder: string, subject: string) {
  const { manager } = grant.metadata
  const where = describe({ kind: grant.kind, ...grant.metadata })
  const through = `${subject} still has access through`
  if (holder === subject) return manager === 'api' ? [] : `${through} ${where}, which ${manager} manages.`
  const { type } = parseSubject(subject) ?? {}
  if (holder === everyUser && ['user', 'team', 'group'].includes(type ?? '')) {
    return `${through} ${everyUser}, in ${where}.`
  }
  if (type !== 'user' && type !== 'service_account') return []
  const via = parseSubject(holder)
  if (via?.type === 'group') return `${subject} still has access if their token holds ${holder}, in ${where}.`
  const team = via?.type === 'team' ? await client.get('Team', via.id).catch(ignoreMissing) : undefined
  return team?.spec?.members.includes(subject) ? `${through} ${holder}, in ${where}.` : []
}

async function openGateway(client: Client, target: Target): Promise<string[]> {
  if ('agent' in target) return []
  const route = await client.get('ToolRoute', target.name, target).catch(ignoreMissing)
  if (!route?.status.gateway) return []
  const { namespace, name } = splitKey(route.status.gateway)
  const policy = await client.get('GatewayPolicy', name, { namespace }).catch(ignoreMissing)
  return policy?.spec?.auth?.mode === 'none'
    ? [`Everyone still has access: gateway ${route.status.gateway} has auth.mode none.`]
    : []
}

/** A sentence for each way in that is left once the subject is out of the API's own grants. */
export async function remainingAccess(
  client: Client,
  target: Target,
  grants: SubjectList[],
  subject: string,
) {
  const paths = await openGateway(client, target)
  for (const grant of grants.filter((grant) => !hasExpired(grant))) {
    for (const holder of grant.spec?.subjects ?? []) {
      paths.push(...[await pathThrough(client, grant, holder, subject)].flat())
    }
  }
  return paths
}
