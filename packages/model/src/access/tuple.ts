export interface TupleKey {
  user: string
  relation: string
  object: string
}

export interface Tuple extends TupleKey {
  /** Milliseconds since the epoch. The tuple counts only before then. */
  expiresAt?: number
}

/** No part can hold a space, so this is unambiguous. */
export const tupleId = ({ user, relation, object }: TupleKey): string => `${user} ${relation} ${object}`

export function parseTupleId(id: string): TupleKey {
  const [user = '', relation = '', object = ''] = id.split(' ')
  return { user, relation, object }
}

/** The unit in which tuples are derived and compared: a route with its tools, a team, an agent or the platform. */
export const scopeOf = (object: string): string =>
  object.startsWith('tool:') || object.startsWith('terms:')
    ? `mcp:${object.slice(object.indexOf(':') + 1).split('/', 1)[0]}`
    : object

/** Writing this tuple takes access away, and deleting it gives access back. */
export const isBlock = (tuple: TupleKey): boolean =>
  tuple.relation === 'blocked' || tuple.relation === 'pinned' || tuple.relation === 'traffic_policy'

const isOneCaller = (user: string): boolean =>
  /^(user|federated_user|service_account|anonymous):(?!\*$)/.test(user)

/** Whose cached answers a change to this tuple can alter: those of one caller, or those about one scope. */
export const touchedBy = (tuple: TupleKey): string =>
  isOneCaller(tuple.user) || isBlock(tuple) ? tuple.user : scopeOf(tuple.object)
