import {
  type Declared,
  formatSubject,
  isCaller,
  MultiMap,
  type ObjectIndex,
  parseSubject,
  type SubjectType,
} from '@toolplane/model'
import { callersShownAs } from '@toolplane/store/queries/decisions-display-names'
import type { Context } from '../context.ts'
import { askLog } from './ask-log.ts'

const callerTypes: SubjectType[] = ['user', 'service_account', 'agent']

/** The same id as each other type of caller. */
export function twinsOf(subject: string): string[] {
  const parsed = parseSubject(subject)
  if (!parsed || !callerTypes.includes(parsed.type)) return []
  return callerTypes
    .filter((type) => type !== parsed.type)
    .map((type) => formatSubject(type === 'agent' ? { type, id: parsed.id } : { ...parsed, type }))
}

/** The same type and id at each other one of these issuers. The main one has no name. */
export function namesakesOf(subject: string, issuers: (string | undefined)[]): string[] {
  const parsed = parseSubject(subject)
  if (!parsed || !isCaller(subject)) return []
  return issuers
    .filter((issuer) => issuer !== parsed.issuer)
    .map((issuer) => formatSubject({ ...parsed, issuer }))
}

/** The agents that policies and AgentGrants name, and for `agent:CLIENT` the agents that have that client. */
export function agentsIn(objects: ObjectIndex, written: Declared[]) {
  const kinds = ['GatewayDefaults', 'GatewayPolicy', 'AgentGrant'] as const
  const agents = new Set<string>()
  const byClient = new MultiMap<string>()
  for (const object of [...kinds.flatMap((kind): Declared[] => objects.all(kind)), ...written]) {
    if (object.kind === 'AgentGrant' && object.spec) agents.add(`agent:${object.spec.agent}`)
    if (object.kind !== 'GatewayDefaults' && object.kind !== 'GatewayPolicy') continue
    for (const [client, agent] of Object.entries(object.spec?.agentClients ?? {})) {
      agents.add(`agent:${agent}`)
      byClient.add(`agent:${client}`, `agent:${agent}`)
    }
  }
  return { agents, byClient }
}

/** Finds the callers of a subject's issuer whose display name is its id. Gives nothing if the log cannot be read. */
export async function byDisplayName(context: Context, subjects: string[]) {
  const idOf = (subject: string) => (isCaller(subject) && parseSubject(subject)?.id) || ''
  const names = subjects.map(idOf).filter(Boolean)
  const rows = names.length > 0 ? await askLog(context, () => callersShownAs(context.database.db, names)) : []
  if (!rows) return undefined
  const shown = new MultiMap<string>()
  for (const { name, caller } of rows) shown.add(name, caller)
  const issuerOf = (subject: string) => parseSubject(subject)?.issuer
  return (subject: string) =>
    [...shown.get(idOf(subject))].filter((one) => issuerOf(one) === issuerOf(subject))
}
