import { useQuery } from '@tanstack/react-query'
import type { RevisionDetail } from '@toolplane/client'
import type { ReactNode } from 'react'
import { useSession } from '../session/session.ts'
import { Loaded } from '../ui/states.tsx'
import { Badge } from '../ui/text.tsx'

const isEnforced = (detail?: RevisionDetail) => detail?.replicas.every(({ confirmed }) => confirmed)

/** Its children appear once the revision is enforced. */
export function RolloutProgress({ revision, children }: { revision: number; children?: ReactNode }) {
  const { client } = useSession()
  const query = useQuery({
    queryKey: ['rollout', revision],
    queryFn: ({ signal }) => client.revision(revision, { signal }),
    refetchInterval: ({ state }) => !isEnforced(state.data) && 400,
  })
  const enforced = isEnforced(query.data)
  return (
    <>
      <div className={`notice ${enforced ? 'good' : ''}`} role="status">
        <strong>
          Revision {revision} is {enforced ? 'enforced' : 'stored'}
        </strong>
        <p>{enforced ? 'Every replica has confirmed it.' : 'It goes on rolling out if you close this.'}</p>
      </div>
      {enforced && children}
      <Loaded query={query}>
        {({ replicas }) => (
          <ul className="card list" aria-label="Replicas">
            {replicas.map(({ name, confirmed }) => (
              <li key={name} className="spread">
                <code>{name}</code>
                <Badge tone={confirmed ? 'good' : 'warn'}>{confirmed ? 'Confirmed' : 'Waiting'}</Badge>
              </li>
            ))}
          </ul>
        )}
      </Loaded>
    </>
  )
}
