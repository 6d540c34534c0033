import { ApiError, mayBeStored } from '@toolplane/client'
import { Failure } from '../ui/states.tsx'

export const isOutdated = (error: unknown): boolean =>
  error instanceof ApiError && error.problem.type.endsWith(':changed-since-read')

/** Says that nothing was stored only when the API has said so. `title` is for that case. */
export function WriteFailure({ error, title = 'Nothing was changed' }: { error: Error; title?: string }) {
  if (error instanceof ApiError && error.problem.revision !== undefined)
    return <Failure title="It is stored, but not yet enforced" error={error} />
  return (
    <Failure title={mayBeStored(error) ? 'It is not known whether this was stored' : title} error={error} />
  )
}
