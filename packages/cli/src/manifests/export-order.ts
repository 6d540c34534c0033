import { isRecord, type Kind, traitsOf } from '@toolplane/model/schemaless'
import { sortBy } from 'es-toolkit'

const subjects = ['spec', 'subjects']

/** What a kind is invalid without, and gives no more with a part of. For the others only the name will do. */
const lastFields: Record<string, string[] | undefined> = {
  ToolRoute: ['spec', 'upstream', 'toolServerRef', 'name'],
  ToolServer: ['spec', 'image'],
  Toolset: ['spec', 'routes'],
  Team: ['spec', 'members'],
  RequestPolicy: ['spec', 'requesters'],
  ToolGrant: subjects,
  AgentGrant: subjects,
  RoleGrant: subjects,
  ClusterRoleGrant: subjects,
} satisfies { [K in Kind]?: string[] }

function withLast(value: unknown, [key, ...deeper]: string[]): unknown {
  if (!key || !isRecord(value) || !(key in value)) return value
  const { [key]: last, ...others } = value
  return { ...others, [key]: withLast(last, deeper) }
}

function rankOf({ kind }: { kind: string }): number {
  const { restricts, gives, onRoute } = traitsOf(kind)
  if (restricts) return restricts === 'everything' ? 0 : 1
  return gives || onRoute ? 3 : 2
}

/** YAML that is cut short still parses, so what restricts goes before what gives, among objects and within each. */
export const inSafeOrder = (items: { kind: string }[]): unknown[] =>
  sortBy(items, [rankOf]).map((item) => withLast(item, lastFields[item.kind] ?? ['metadata', 'name']))
