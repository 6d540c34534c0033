import type { RequestState } from '../resources/names.ts'
import type { AccessRequestSpec } from '../resources/requests.ts'
import type { Stored } from '../resources/stored.ts'
import type { ObjectIndex } from '../state/object-index.ts'

export type AccessRequest = Stored<'AccessRequest'> & { spec: AccessRequestSpec }

export const requestsBy = (objects: ObjectIndex, subject: string) =>
  [...objects.referring('AccessRequest', 'person', subject)] as AccessRequest[]

export const requestsOn = (objects: ObjectIndex, route: string) =>
  [...objects.referring('AccessRequest', 'route', route)] as AccessRequest[]

/** A request lapses on time, whether or not that has been recorded. */
export const stateOf = ({ spec }: AccessRequest, now: number): RequestState =>
  spec.state === 'pending' && Date.parse(spec.lapsesAt) <= now ? 'lapsed' : spec.state

export const grantNameOf = (requestId: string): string => `request-${requestId}`

const requestKey = 'toolplane.dev/request'
const approverKey = 'toolplane.dev/approved-by'
const breakGlassKey = 'toolplane.dev/break-glass'

/** How a grant came about. Its one subject asked for it. */
export interface GrantOrigin {
  id: string
  reason: string
  approvedBy: string
  breakGlass?: true
}

export const originAnnotations = ({ id, approvedBy, breakGlass }: Omit<GrantOrigin, 'reason'>) => ({
  [requestKey]: id,
  [approverKey]: approvedBy,
  ...(breakGlass && { [breakGlassKey]: 'true' }),
})

/** Anyone can write these annotations, but no one can write as this manager. */
export function originOf({ manager, annotations = {}, spec }: Stored<'ToolGrant'>): GrantOrigin | undefined {
  const { [requestKey]: id, [approverKey]: approvedBy, [breakGlassKey]: breakGlass } = annotations
  if (manager !== 'request' || !id || !approvedBy) return undefined
  return { id, reason: spec?.reason ?? '', approvedBy, ...(breakGlass && { breakGlass: true }) }
}
