import type { Resource } from '@toolplane/api'

/** Why a route does its callers no good, even while it is Ready. */
export const upstreamFaultOf = ({ status }: Pick<Resource, 'status'>) =>
  status.conditions.find(({ type }) => type === 'Degraded')

/** What to show after a write. Only a plan tells of losses. */
export const warningsOfWrite = <Warning extends { code?: string }>({
  warnings = [],
}: {
  warnings?: Warning[]
}) => warnings.filter(({ code }) => code !== 'unlisted-loss')

/** Why a grant may not do what it says, even while it is Ready. */
export const caveatsOf = ({ status }: Resource) =>
  status.conditions.filter(
    ({ type, status }) =>
      (type === 'AgentEnforced' && status === 'False') || (type === 'ResolutionFailed' && status === 'True'),
  )
